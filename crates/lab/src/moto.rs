//! moto, which stands in for AWS on the loopback address of a network with no uplink.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, setns};

use crate::PATIENCE;
use crate::namespaces::Namespaces;

/// The release of `moto[server]` that the tests run.
pub const MOTO_VERSION: &str = "5.2.7";
/// The bucket of [`Sandbox::with_s3_store`](crate::Sandbox::with_s3_store).
pub const BUCKET: &str = "lab-state";
/// Each moto has a network to itself, so any port is free.
const PORT: u16 = 5000;
const OWN_NETWORK: &str = "/proc/thread-self/ns/net";

/// Where moto's virtualenv belongs, in the user's cache.
pub fn moto_folder() -> Option<PathBuf> {
    Some(crate::assets::cache_folder()?.join(format!("moto-{MOTO_VERSION}")))
}

/// The file in [`moto_folder`] that is written once the virtualenv is complete.
pub const MOTO_MARK: &str = "installed";

/// A running moto. Dropping it ends it.
pub struct Moto {
    server: Child,
    network: File,
    _namespaces: Option<Namespaces>,
}

impl Moto {
    /// A moto in a network of its own, for clients in this process: see [`Moto::visit`].
    pub fn alone() -> Self {
        let namespaces = Namespaces::new();
        let mut moto = Self::start(&namespaces);
        moto._namespaces = Some(namespaces);
        moto
    }

    pub(crate) fn start(namespaces: &Namespaces) -> Self {
        let folder = moto_folder().filter(|folder| folder.join(MOTO_MARK).exists());
        let folder = folder.unwrap_or_else(|| panic!("moto {MOTO_VERSION} is not installed: run `cargo xtask test`"));
        let mut python = Command::new(folder.join("bin/python"));
        python
            .args(["-I", "-c", include_str!("moto.py"), &PORT.to_string()])
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_CONFIG_FILE", "/dev/null")
            .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let network = namespaces.enter(&["net"], || File::open(OWN_NETWORK)).expect("cannot open moto's network");
        let server = namespaces.spawn(&mut python).expect("cannot run moto's Python");
        let mut moto = Self { server, network, _namespaces: None };
        moto.server.stdout.as_mut().expect("piped").read_exact(&mut [0]).expect("moto ended before it listened");
        moto
    }

    /// Its address, within its network.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{PORT}")
    }

    /// Moves this thread into its network, until the result is dropped.
    pub fn visit(&self) -> Visit {
        let home = File::open(OWN_NETWORK).expect("cannot open this thread's network");
        setns(&self.network, CloneFlags::CLONE_NEWNET).expect("cannot enter moto's network");
        Visit { home }
    }

    /// Makes an S3 call that must succeed, such as `PUT /bucket/key`. Returns the reply, headers included.
    #[track_caller]
    pub fn s3(&self, call: &str, body: &str) -> String {
        let _visit = self.visit();
        // moto picks the service by the credential's scope, and checks no signature.
        let request = format!(
            "{call} HTTP/1.0\r\nHost: 127.0.0.1:{PORT}\r\nContent-Length: {}\r\nAuthorization: AWS4-HMAC-SHA256 \
             Credential=lab/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, PORT)).expect("cannot reach moto");
        stream.set_read_timeout(Some(PATIENCE)).expect("cannot set a deadline");
        let mut reply = String::new();
        let exchanged = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut reply));
        exchanged.expect("moto did not answer");
        assert!(reply.split(' ').nth(1).is_some_and(|status| status.starts_with('2')), "`{call}` failed: {reply}");
        reply
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// A thread's stay in moto's network.
pub struct Visit {
    home: File,
}

impl Drop for Visit {
    fn drop(&mut self) {
        setns(&self.home, CloneFlags::CLONE_NEWNET).expect("cannot leave moto's network");
    }
}
