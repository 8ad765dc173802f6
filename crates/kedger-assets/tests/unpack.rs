//! Unpacking archives of programs.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use flate2::write::GzEncoder;
use kedger_assets::{AssetError, unpack_binaries};

/// Each file holds its own path. Paths are written raw, as the builder refuses `..`.
fn tar(paths: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for path in paths {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(path.len() as u64);
        header.set_mode(0o4600);
        header.set_cksum();
        archive.append(&header, path.as_bytes()).unwrap();
    }
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    archive.append_link(&mut link, "link", "elsewhere").unwrap();
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The result, and the name, content and mode of everything that was written.
fn unpack(archive: &[u8]) -> (Result<Vec<String>, AssetError>, Vec<String>) {
    let dir = tempfile::tempdir().unwrap();
    let (path, out) = (dir.path().join("archive"), dir.path().join("out"));
    fs::write(&path, archive).unwrap();
    fs::create_dir(&out).unwrap();
    let result = unpack_binaries(&path, &out);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    let describe = |entry: fs::DirEntry| {
        let mode = entry.metadata().unwrap().permissions().mode() & 0o7777;
        format!("{} {} {mode:o}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap())
    };
    let mut written: Vec<_> = fs::read_dir(&out).unwrap().map(Result::unwrap).map(describe).collect();
    written.sort();
    (result, written)
}

#[test]
fn takes_programs_from_any_depth_and_nothing_else() {
    let plain = tar(&["v1/bin/etcd", "../etcdctl", "v1/README-etcdctl.md", "./LICENSE", "v1/Documentation/api"]);
    for archive in [gzip(&plain), plain] {
        let (result, written) = unpack(&archive);
        assert_eq!(result.unwrap(), ["etcd", "etcdctl"]);
        assert_eq!(written, ["etcd v1/bin/etcd 755", "etcdctl ../etcdctl 755"]);
    }
}

#[test]
fn a_bad_archive_leaves_nothing() {
    let cases = [
        (tar(&["LICENSE"]), "no program"),
        (tar(&["a/etcd", "b/etcd"]), "two files named etcd"),
        (tar(&["etcd", "etcdctl"])[..3 * 512 + 2].to_vec(), "in the middle of etcdctl"),
        (vec![b'x'; 2048], "Provide a tar archive"),
    ];
    for (archive, message) in cases {
        let (result, written) = unpack(&archive);
        let error = result.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert!(written.is_empty(), "{written:?}");
    }
}
