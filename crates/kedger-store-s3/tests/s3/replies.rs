//! Replies that moto never gives.

use kedger_store::{Access, Etag, Expect, Store, StoreError};
use lab::{Reply, Request, Scripted};

use crate::{key, store_at, text};

const WRITER: &str = "x-amz-meta-kedger-writer";
const ENCRYPTION: &str = "x-amz-server-side-encryption";

fn is_trial(request: &Request) -> bool {
    request.target.contains(".kedger-trial-")
}

fn stored() -> Reply {
    Reply::new(200, "").with("ETag", "\"tag\"")
}

/// How a sound server answers what comes before the calls on keys.
fn preliminary(request: &Request) -> Option<Reply> {
    let is_conditional = request.header("if-match").or(request.header("if-none-match")).is_some();
    match request.target.as_str() {
        "/b" | "/b/" => Some(Reply::new(200, "")),
        target if target.contains("?encryption") => {
            Some(Reply::error(404, "ServerSideEncryptionConfigurationNotFoundError"))
        }
        _ if is_trial(request) && is_conditional => Some(Reply::error(412, "PreconditionFailed")),
        _ => is_trial(request).then(stored),
    }
}

fn serve(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> (Scripted, Store) {
    let server = Scripted::start(answer);
    let store = store_at(server.url(), "b", "");
    (server, store)
}

/// Gives the replies in turn. A HEAD finds an object that `owner` wrote, or else the first PUT.
fn script<const N: usize>(replies: [Reply; N], owner: Option<&'static str>) -> (Scripted, Store) {
    let (mut replies, mut owner) = (replies.into_iter(), owner.map(str::to_owned));
    serve(move |request| {
        preliminary(request).unwrap_or_else(|| {
            owner = owner.take().or(request.header(WRITER).map(str::to_owned));
            match request.method.as_str() {
                "HEAD" => stored().with(WRITER, owner.as_deref().unwrap_or("nobody")),
                _ => replies.next().expect("the script has ended"),
            }
        })
    })
}

async fn create(store: &Store) -> Result<Etag, StoreError> {
    store.put(&key("c/k"), "same".into(), Expect::Absent, Access::Shared).await
}

fn refused() -> Reply {
    Reply::error(412, "PreconditionFailed")
}

fn raced() -> Reply {
    Reply::error(409, "ConditionalRequestConflict")
}

#[track_caller]
fn assert_says(error: StoreError, parts: &[&str]) {
    assert!(!error.is_conflict() && parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[tokio::test]
async fn a_write_whose_reply_was_lost_knows_itself() {
    for first in [Reply::lost(), Reply::error(500, "InternalError")] {
        let (_, store) = script([first, refused()], None);
        assert_eq!(create(&store).await.unwrap(), Etag::new("\"tag\""));
    }
}

#[tokio::test]
async fn equal_content_from_another_writer_is_no_win() {
    let (_, store) = script([Reply::error(503, "SlowDown"), refused()], Some("another"));
    assert!(create(&store).await.unwrap_err().is_conflict());
    let (_, store) = script([Reply::lost(), refused()], Some("another"));
    assert_says(create(&store).await.unwrap_err(), &["s3://b/c/k", "may or may not"]);
}

#[tokio::test]
async fn an_earlier_write_of_the_same_store_is_no_win() {
    let (_, store) = script([stored(), refused()], None);
    create(&store).await.unwrap();
    assert!(create(&store).await.unwrap_err().is_conflict());
}

#[tokio::test]
async fn a_race_is_run_again_but_not_for_ever() {
    let (_, store) = script([raced(), raced(), stored(), raced(), Reply::new(204, "")], Some("another"));
    let etag = create(&store).await.unwrap();
    store.delete(&key("c/k"), Some(&etag)).await.unwrap();
    let (_, store) = script([(); 5].map(|()| raced()), Some("another"));
    assert!(create(&store).await.unwrap_err().is_conflict());
}

#[tokio::test]
async fn a_delete_carries_its_condition_and_accepts_a_missing_key() {
    let (server, store) = script([refused(), Reply::error(404, "NoSuchKey"), Reply::error(404, "NoSuchBucket")], None);
    let delete = async || store.delete(&key("c/k"), Some(&Etag::new("\"tag\""))).await;
    assert!(delete().await.unwrap_err().is_conflict());
    delete().await.unwrap();
    assert_eq!(server.take_requests().last().unwrap().header("if-match"), Some("\"tag\""));
    assert_says(delete().await.unwrap_err(), &["DeleteObject", "create the bucket"]);
}

fn page(name: Option<&str>, is_truncated: bool, token: Option<&str>) -> Reply {
    let name = name.map(|name| format!("<Contents><Key>{name}</Key></Contents>")).unwrap_or_default();
    let token =
        token.map(|token| format!("<NextContinuationToken>{token}</NextContinuationToken>")).unwrap_or_default();
    Reply::new(
        200,
        &format!("<ListBucketResult><IsTruncated>{is_truncated}</IsTruncated>{token}{name}</ListBucketResult>"),
    )
}

#[tokio::test]
async fn short_and_empty_pages_are_followed() {
    let pages = [page(Some("c/z"), true, Some("1")), page(None, true, Some("2")), page(Some("c/a"), false, None)];
    let (server, store) = script(pages, None);
    assert_eq!(store.list(&key("c")).await.unwrap(), ["c/a", "c/z"].map(key));
    assert!(server.take_requests().last().unwrap().target.contains("continuation-token=2"));
}

#[tokio::test]
async fn a_listing_that_cannot_be_finished_is_an_error() {
    for token in [None, Some("1")] {
        let (_, store) = script([page(Some("c/a"), true, Some("1")), page(None, true, token)], None);
        assert_says(store.list(&key("c")).await.unwrap_err(), &["ListObjectsV2", "incomplete"]);
    }
}

#[tokio::test]
async fn a_body_that_breaks_off_is_fetched_again_and_never_installed() {
    let whole = |content| Reply::new(200, content).with("ETag", "\"tag\"");
    let broken = || whole("newer").cut_short();
    let (_, store) = script([broken(), whole("old"), broken(), whole("old"), broken(), broken(), broken()], None);
    assert_eq!(text(&store, "k").await.unwrap(), "old");
    let scratch = tempfile::tempdir().unwrap();
    let copy = scratch.path().join("copy");
    assert!(store.get_file(&key("k"), &copy).await.unwrap());
    assert_says(store.get_file(&key("k"), &copy).await.unwrap_err(), &["GetObject on s3://b/k"]);
    assert_eq!(std::fs::read_to_string(&copy).unwrap(), "old");
    assert_eq!(lab::files_under(scratch.path()), [copy]);
}

#[tokio::test]
async fn a_denial_is_never_a_missing_key() {
    for (status, code, remedy) in [(403, "AccessDenied", "s3:ListBucket"), (400, "ExpiredToken", "renew")] {
        let (_, store) = serve(move |_| Reply::error(status, code));
        assert_says(store.get(&key("c/k")).await.unwrap_err(), &["GetObject on s3://b/c/k", code, remedy]);
        assert_says(store.exists(&key("c/k")).await.unwrap_err(), &["s3://b/c/k", code, remedy]);
    }
}

#[tokio::test]
async fn a_server_that_ignores_a_condition_gets_no_write() {
    for ignored in ["If-None-Match", "If-Match"] {
        let (server, store) = serve(move |request| match request.header(ignored) {
            Some(_) => stored(),
            None => preliminary(request).unwrap_or_else(stored),
        });
        assert_says(create(&store).await.unwrap_err(), &[&format!("ignores {ignored}")]);
        let requests = server.take_requests();
        assert!(requests.iter().filter(|request| request.method == "PUT").all(is_trial));
        assert_eq!(requests.last().unwrap().method, "DELETE");
    }
}

#[tokio::test]
async fn no_encryption_is_asked_of_a_server_that_has_none_or_hides_its_default() {
    for (status, code, accepts_header) in [(501, "NotImplemented", false), (403, "AccessDenied", true)] {
        let (server, store) = serve(move |request| {
            let is_refused =
                request.target.contains("?encryption") || (request.header(ENCRYPTION).is_some() && !accepts_header);
            if is_refused { Reply::error(status, code) } else { preliminary(request).unwrap_or_else(stored) }
        });
        create(&store).await.unwrap();
        assert_eq!(server.take_requests().last().unwrap().header(ENCRYPTION), None);
    }
}
