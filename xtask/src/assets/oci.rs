//! Writes one-layer OCI image archives. The same content always gives the same bytes.

use std::io::{self, Write};

use kedger_assets::{Arch, Digest};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// A tar header owned by root, with no time.
pub fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// A tar archive in memory.
pub struct Files(Builder<Vec<u8>>);

impl Files {
    pub fn new() -> Self {
        Self(Builder::new(Vec::new()))
    }

    pub fn dir(&mut self, path: &str, mode: u32) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Directory, mode, 0), path, io::empty())
    }

    pub fn file(&mut self, path: &str, mode: u32, content: &[u8]) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, mode, content.len() as u64), path, content)
    }

    pub fn symlink(&mut self, path: &str, target: &str) -> io::Result<()> {
        self.0.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)
    }

    /// Grants the next file one Linux capability, by its number, as `setcap NAME=ep` does.
    pub fn capability_of_next(&mut self, number: u32) -> io::Result<()> {
        const REVISION_2_EFFECTIVE: u32 = 0x0200_0001;
        let value = [REVISION_2_EFFECTIVE, 1 << number, 0, 0, 0].map(u32::to_le_bytes).concat();
        self.0.append_pax_extensions([("SCHILY.xattr.security.capability", value.as_slice())])
    }

    /// Adds a blob, and returns its descriptor.
    fn blob(&mut self, media_type: &str, content: &[u8]) -> io::Result<Value> {
        let digest = Digest::of(content);
        self.file(&format!("blobs/sha256/{digest}"), 0o644, content)?;
        Ok(json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": content.len()}))
    }
}

/// Writes the image `name`, which has the files of `layer` and runs as `process` says.
pub fn write(out: &mut impl Write, name: &str, arch: Arch, layer: Files, process: Value) -> io::Result<()> {
    let mut archive = Files::new();
    archive.file("oci-layout", 0o644, br#"{"imageLayoutVersion":"1.0.0"}"#)?;
    let layer = archive.blob("application/vnd.oci.image.layer.v1.tar", &layer.0.into_inner()?)?;
    let config = json!({
        "architecture": arch,
        "os": "linux",
        "config": process,
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    });
    let config = archive.blob("application/vnd.oci.image.config.v1+json", config.to_string().as_bytes())?;
    let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
    let mut manifest = archive.blob(MANIFEST, manifest.to_string().as_bytes())?;
    manifest["platform"] = json!({"architecture": arch, "os": "linux"});
    manifest["annotations"] = json!({"io.containerd.image.name": name});
    let index =
        json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": [manifest]});
    archive.file("index.json", 0o644, index.to_string().as_bytes())?;
    out.write_all(&archive.0.into_inner()?)
}
