//! A client that writes all the time, and remembers what was acknowledged.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::json;

use crate::{Cluster, require, wait_for};

/// Each sandbox has a network to itself, so any port is free.
const PORT: u16 = 8001;
pub(crate) const NAMESPACE: &str = "kube-public";
const TIMEOUT: Duration = Duration::from_secs(3);
/// Without it the client takes all of a small host, or spins on a refused connection.
const PAUSE: Duration = Duration::from_millis(40);

/// The writes so far.
#[derive(Default)]
pub struct Writer {
    acknowledged: Mutex<Vec<String>>,
    is_done: AtomicBool,
}

/// Stops the writer, even if the test fails.
struct Stop<'a>(&'a Writer);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.is_done.store(true, Ordering::Relaxed);
    }
}

impl Writer {
    fn count(&self) -> usize {
        self.acknowledged.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// Waits until writes that began after this call have been acknowledged.
    #[track_caller]
    pub fn await_progress(&self) {
        let goal = self.count() + 10;
        wait_for("writes to be acknowledged", || require(self.count() >= goal, self.count()));
    }

    fn run(&self, prefix: &str) {
        for name in
            (0..).map(|number| format!("{prefix}-{number}")).take_while(|_| !self.is_done.load(Ordering::Relaxed))
        {
            if create(&name).unwrap_or(false) {
                self.acknowledged.lock().unwrap_or_else(PoisonError::into_inner).push(name);
            }
            std::thread::sleep(PAUSE);
        }
    }
}

fn create(name: &str) -> std::io::Result<bool> {
    let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string();
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, PORT))?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let headers = format!("Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    stream.write_all(
        format!("POST /api/v1/namespaces/{NAMESPACE}/configmaps HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes(),
    )?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(reply.split(' ').nth(1) == Some("201"))
}

impl Cluster<'_> {
    /// Runs `work` while a client creates ConfigMaps named after `prefix`, one after the other.
    /// Then asserts that the cluster has every one that it acknowledged.
    #[track_caller]
    pub fn under_writes(&self, prefix: &str, work: impl FnOnce(&Writer)) {
        let _proxy = self.kubectl(&format!("proxy --port {PORT}")).within(Duration::from_secs(3600)).spawn();
        let writer = Writer::default();
        std::thread::scope(|scope| {
            let _stop = Stop(&writer);
            scope.spawn(|| self.sandbox.inside(|| writer.run(prefix)));
            writer.await_progress();
            work(&writer);
            writer.await_progress();
        });
        self.assert_kept(prefix, &writer.acknowledged.into_inner().unwrap_or_else(PoisonError::into_inner));
    }

    #[track_caller]
    pub(crate) fn assert_kept(&self, prefix: &str, acknowledged: &[String]) {
        let listing = format!("get configmaps -n {NAMESPACE} --no-headers");
        let listed = wait_for("the writes to be listed", || self.kubectl(&listing).run().success()).stdout;
        let kept = BTreeSet::from_iter(listed.lines().filter_map(|line| line.split(' ').next()));
        let lost = Vec::from_iter(acknowledged.iter().filter(|name| !kept.contains(name.as_str())));
        assert!(lost.is_empty(), "of {} acknowledged writes, these are lost: {lost:?}", acknowledged.len());
        println!("{prefix}: all {} acknowledged writes are there", acknowledged.len());
    }
}
