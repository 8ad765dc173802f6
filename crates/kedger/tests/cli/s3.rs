//! The S3 store: commands against moto, and against a scripted server for regions and credentials.

use std::fs;

use lab::{BUCKET, Cmd, Reply, Request, Sandbox, Scripted};

use crate::{AWS_MANIFEST, NAME, sandbox};

const EMPTY: &str = "no clusters found";
const ROLE: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role</AccessKeyId>\
                    <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
                    <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>";

fn write_home(sandbox: &Sandbox, name: &str, content: &str) {
    let path = sandbox.path("home").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn without_keys(command: Cmd<'_>) -> Cmd<'_> {
    command.without("AWS_ACCESS_KEY_ID").without("AWS_SECRET_ACCESS_KEY")
}

#[test]
fn manifests_make_a_round_trip_however_the_bucket_is_reached() {
    let sandbox = sandbox().with_s3_store();
    let (moto, cluster) = (sandbox.moto(), sandbox.cluster(NAME));
    sandbox.kedger("create -f - --cloud local").stdin(AWS_MANIFEST).ok();
    assert_eq!(cluster.kedger("get all -o yaml").ok().stdout, AWS_MANIFEST);
    let changed = AWS_MANIFEST.replace("maxPods: 57", "maxPods: 58");
    sandbox.kedger("replace -f -").stdin(&changed).ok();
    assert!(moto.s3(&format!("GET /{BUCKET}/clusters/{NAME}/config"), "").contains("kind: Cluster"));

    let bare = || without_keys(cluster.kedger("get all -o yaml")).without("AWS_REGION").without("AWS_ENDPOINT_URL");
    let profile = format!(
        "[profile ops]\nregion = eu-west-1\naws_access_key_id = a\naws_secret_access_key = b\nservices = lab\n\
         [services lab]\ns3 =\n  endpoint_url = {}\n",
        moto.url()
    );
    write_home(&sandbox, ".aws/config", &profile);
    for command in [
        bare().env("AWS_PROFILE", "ops"),
        bare().env("AWS_PROFILE", "ops").args(&format!("--state s3://{BUCKET}/clusters/?region=us-west-2")),
        bare().env("S3_ENDPOINT", moto.url()).env("S3_ACCESS_KEY_ID", "a").env("S3_SECRET_ACCESS_KEY", "b"),
    ] {
        assert_eq!(command.ok().stdout, changed);
    }

    cluster.kedger("update cluster").exits(1).says("local machines cannot reach the state store");
    cluster.kedger("delete cluster --yes").ok();
    sandbox.kedger("get clusters").exits(1).says(EMPTY);
    assert!(!moto.s3(&format!("GET /{BUCKET}"), "").contains("<Key>"));
    sandbox.kedger("get clusters --state s3://absent").exits(1).says("s3://absent").says("no such bucket");
}

/// Has an empty bucket in `region`, and answers a request that is signed for another with `status`.
fn server(sandbox: &Sandbox, region: &'static str, status: u16) -> Scripted {
    let answer = move |request: &Request| match request.signer() {
        signer if signer.ends_with(" sts") => Reply::new(200, ROLE),
        signer if signer.contains(region) => Reply::new(200, "<ListBucketResult></ListBucketResult>"),
        _ => Reply::new(status, "").with("x-amz-bucket-region", region),
    };
    sandbox.inside(|| Scripted::start(answer))
}

fn list<'a>(sandbox: &'a Sandbox, server: &Scripted, url: &str) -> Cmd<'a> {
    let command = sandbox.kedger("get clusters --state").arg(url).env("AWS_ENDPOINT_URL", server.url());
    command.env("AWS_ACCESS_KEY_ID", "user").env("AWS_SECRET_ACCESS_KEY", "secret")
}

fn signers(server: &Scripted) -> Vec<String> {
    server.take_requests().iter().map(Request::signer).collect()
}

#[test]
fn the_bucket_is_found_within_the_partition_where_the_role_is_assumed_too() {
    let sandbox = sandbox();
    let profile = "[default]\nregion = eu-west-1\nrole_arn = arn:aws:iam::123456789012:role/ops\nsource_profile = me\n\
                   [profile me]\naws_access_key_id = user\naws_secret_access_key = secret\n";
    write_home(&sandbox, ".aws/config", profile);
    for (url, variable, asked, found, status) in [
        ("s3://b", "", "eu-west-1", "ap-south-1", 301),
        ("s3://b", "cn-north-1", "cn-north-1", "cn-northwest-1", 400),
        ("s3://b?region=us-gov-west-1", "cn-north-1", "us-gov-west-1", "us-gov-east-1", 403),
    ] {
        let server = server(&sandbox, found, status);
        without_keys(list(&sandbox, &server, url)).env("AWS_REGION", variable).exits(1).says(EMPTY);
        let mut signers = signers(&server);
        assert_eq!(signers.pop().unwrap(), format!("role {found} s3"));
        assert_eq!(signers, [format!("user {asked} sts"), format!("role {asked} s3")]);
    }
}

#[test]
fn a_bucket_is_not_followed_into_another_partition() {
    let sandbox = sandbox();
    let server = server(&sandbox, "cn-north-1", 301);
    list(&sandbox, &server, "s3://b?region=eu-west-1").exits(1).says("?region=cn-north-1");
    assert_eq!(signers(&server), ["user eu-west-1 s3"]);
}

#[test]
fn with_no_region_aws_is_tried_once() {
    let sandbox = sandbox();
    let found = server(&sandbox, "eu-west-1", 301);
    list(&sandbox, &found, "s3://b").exits(1).says(EMPTY);
    assert_eq!(signers(&found), ["user us-east-1 s3", "user eu-west-1 s3"]);

    let missing = sandbox.inside(|| Scripted::start(|_| Reply::new(404, "")));
    list(&sandbox, &missing, "s3://b").arg(NAME).exits(1).says("?region=REGION").says("AWS_REGION");
    assert_eq!(signers(&missing), ["user us-east-1 s3"]);
}

#[test]
fn the_variables_of_kops_win_and_the_bucket_is_in_the_path() {
    let sandbox = sandbox();
    let (standard, own) = (server(&sandbox, "eu-west-1", 301), server(&sandbox, "garage", 400));
    let command = || {
        let command = list(&sandbox, &standard, "s3://bucket").env("AWS_REGION", "eu-west-1");
        command.env("S3_ENDPOINT", own.url()).env("S3_REGION", "garage").env("S3_ACCESS_KEY_ID", "own")
    };
    command().exits(1).says("S3_SECRET_ACCESS_KEY");
    command().env("S3_SECRET_ACCESS_KEY", "secret").exits(1).says(EMPTY);
    assert_eq!(signers(&own), ["own garage s3"; 2]);
    assert!(signers(&standard).is_empty());
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    let sandbox = sandbox();
    let (direct, proxy) = (server(&sandbox, "us-east-1", 301), server(&sandbox, "us-east-1", 301));
    // The SDK puts the bucket in the path of its own accord when the endpoint is an IP address.
    let endpoint = direct.url().replace("127.0.0.1", "localhost");
    let command = || list(&sandbox, &direct, "s3://bucket").env("HTTP_PROXY", proxy.url());
    command().env("AWS_ENDPOINT_URL_S3", &endpoint).exits(1).says(EMPTY);
    assert!(proxy.take_requests()[0].target.starts_with(&format!("{endpoint}/bucket")));
    assert!(signers(&direct).is_empty());
    command().env("NO_PROXY", "127.0.0.1").exits(1).says(EMPTY);
    assert!(signers(&proxy).is_empty());
}

#[test]
fn missing_credentials_and_an_expired_login_have_their_remedies() {
    let sandbox = sandbox();
    let server = server(&sandbox, "eu-west-1", 301);
    let command = || without_keys(list(&sandbox, &server, "s3://b?region=eu-west-1"));
    command().exits(1).says("s3://b").says("no AWS credentials").says("AWS_PROFILE");

    let profile = format!(
        "[default]\nsso_session = work\nsso_account_id = 123456789012\nsso_role_name = ops\n\
         [sso-session work]\nsso_region = eu-west-1\nsso_start_url = {}\n",
        server.url()
    );
    write_home(&sandbox, ".aws/config", &profile);
    command().exits(1).says("aws sso login");
    // The file's name is the SHA-1 of the session's.
    let token = r#"{"accessToken": "old", "expiresAt": "2020-01-01T00:00:00Z"}"#;
    write_home(&sandbox, ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json", token);
    command().exits(1).says("expired and cannot be refreshed").says("aws sso login");
    assert!(server.take_requests().is_empty());
}

#[test]
fn a_command_that_needs_no_store_makes_no_call() {
    let sandbox = sandbox();
    let server = server(&sandbox, "eu-west-1", 301);
    let command = sandbox.kedger("create cluster a.k8s.local --cloud local --dry-run -o yaml --state s3://b");
    let command = command.env("AWS_ACCESS_KEY_ID", "user").env("AWS_SECRET_ACCESS_KEY", "secret");
    command.env("AWS_ENDPOINT_URL", server.url()).ok();
    assert!(server.take_requests().is_empty());
}
