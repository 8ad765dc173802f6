//! Look-ups in an asset folder, and copies out of it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use kedger_assets::Arch::{Amd64, Arm64};
use kedger_assets::{AssetError, Digest, Origin, Part, Sources, checksum_path, fetch};
use kedger_spec::Version;
use tempfile::TempDir;

/// A folder of files that each hold their own path, with checksums.
fn folder<S: AsRef<str>>(files: impl IntoIterator<Item = S>) -> (TempDir, Sources) {
    let dir = tempfile::tempdir().unwrap();
    for file in files {
        let (file, path) = (file.as_ref(), dir.path().join(file.as_ref()));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, file).unwrap();
        fs::write(checksum_path(&path), Digest::of(file.as_bytes()).to_string()).unwrap();
    }
    let sources = Sources::new(Some(dir.path().to_owned()), None).unwrap();
    (dir, sources)
}

fn v(text: &str) -> Version {
    text.parse().unwrap()
}

#[test]
fn lists_whole_kubernetes_releases_in_numeric_order() {
    let programs = Part::ALL.into_iter().filter(|part| part.is_kubernetes());
    let whole = programs
        .flat_map(|part| ["1.34.10", "1.34.3", "v1.33.0"].map(|version| format!("kubernetes/{version}/amd64/{part}")));
    let (_dir, sources) = folder(whole.chain(["kubernetes/1.35.0/amd64/kubelet".into(), "kubernetes/notes".into()]));
    assert_eq!(sources.kubernetes_versions(Amd64).unwrap(), [v("1.34.3"), v("1.34.10")]);
    assert_eq!(sources.kubernetes_versions(Arm64).unwrap(), []);
}

#[test]
fn chooses_the_pin_or_else_the_newest_but_never_another_kubernetes() {
    let (_dir, sources) =
        folder(["etcd/3.5.31/amd64/etcd.tar", "etcd/3.6.1/amd64/etcd.tar.gz", "kubernetes/1.32.3/amd64/kubelet"]);
    let choose = |part, kubernetes| sources.choose_version(part, v(kubernetes), Amd64).unwrap();
    assert_eq!(choose(Part::Etcd, "1.33.4"), v("3.5.31"));
    assert_eq!(choose(Part::Etcd, "1.34.3"), v("3.6.1"));
    assert_eq!(choose(Part::Runc, "1.34.3"), v("1.4.3"));
    assert_eq!(choose(Part::Kubelet, "1.34.3"), v("1.34.3"));
}

#[tokio::test]
async fn says_what_is_missing_and_what_to_do() {
    let (dir, sources) = folder(["runc/1.4.1/amd64/runc"]);
    let error = sources.locate(Part::Runc, v("1.4.3"), Amd64).await.unwrap_err().to_string();
    assert!(error.contains("runc/1.4.3/amd64/runc (at hand: 1.4.1)"), "{error}");

    fs::remove_file(dir.path().join("runc/1.4.1/amd64/runc.sha256")).unwrap();
    let error = sources.locate(Part::Runc, v("1.4.1"), Amd64).await.unwrap_err().to_string();
    assert!(error.contains("sha256sum runc > runc.sha256"), "{error}");

    assert!(matches!(Sources::new(Some(dir.path().join("absent")), None), Err(AssetError::BadFolder { .. })));
    for url in ["files.test", "s3://bucket", "http://files.test/?a=b"] {
        assert!(matches!(Sources::new(None, Some(url.into())), Err(AssetError::BadUrl { .. })), "{url}");
    }
}

#[tokio::test]
async fn finds_roots_by_default_name_and_path() {
    let (dir, sources) = folder(["roots/default/amd64/root.tar", "roots/noble/amd64/root.tar.xz"]);
    assert_eq!(sources.locate_root(None, Amd64).await.unwrap().name, "root default");
    let noble = sources.locate_root(Some("noble"), Amd64).await.unwrap();
    assert_eq!(noble.origin, Origin::File(dir.path().join("roots/noble/amd64/root.tar.xz")));

    let own = dir.path().join("own.tar");
    let locate_own = || sources.locate_root(own.to_str(), Amd64);
    assert!(matches!(locate_own().await, Err(AssetError::Io { .. })));
    fs::write(&own, "own").unwrap();
    assert_eq!(locate_own().await.unwrap().sha256, Digest::of(b"own"));
    fs::write(checksum_path(&own), Digest::of(b"promised").to_string()).unwrap();
    assert_eq!(locate_own().await.unwrap().sha256, Digest::of(b"promised"));

    assert!(matches!(sources.locate_root(Some("jammy"), Amd64).await, Err(AssetError::NotInFolder { .. })));
    for image in ["", "..", "../roots/noble", "owner/ubuntu-noble"] {
        assert!(matches!(sources.locate_root(Some(image), Amd64).await, Err(AssetError::BadRoot { .. })), "{image}");
    }
}

#[test]
fn lists_the_images_of_one_architecture() {
    let (_dir, sources) =
        folder(["images/pause/amd64/image.tar", "images/app/amd64/image.tar.gz", "images/other/arm64/image.tar"]);
    let images = sources.images(Amd64).unwrap();
    let names: Vec<_> = images.iter().map(|(key, image)| (key.as_str(), image.name.as_str())).collect();
    assert_eq!(names, [("app", "image app"), ("pause", "image pause")]);
    assert_eq!(Sources::new(None, None).unwrap().images(Amd64).unwrap(), []);
}

#[tokio::test]
async fn a_wrong_hash_changes_nothing_at_the_destination() {
    let file = "runc/1.4.1/amd64/runc";
    let (dir, sources) = folder([file]);
    let runc = sources.locate(Part::Runc, v("1.4.1"), Amd64).await.unwrap();
    let dest = dir.path().join("bin/runc");
    fetch(&runc, &dest, 0o750).await.unwrap();
    assert_eq!(fs::metadata(&dest).unwrap().permissions().mode() & 0o7777, 0o750);

    fs::write(dir.path().join(file), "damaged").unwrap();
    let error = fetch(&runc, &dest, 0o750).await.unwrap_err();
    assert!(matches!(&error, AssetError::Mismatch { actual, .. } if *actual == Digest::of(b"damaged")));
    assert!(error.to_string().starts_with("runc 1.4.1 from "), "{error}");
    assert_eq!(fs::read_to_string(&dest).unwrap(), file);
    assert_eq!(fs::read_dir(dir.path().join("bin")).unwrap().count(), 1);
}
