//! Answers the calls of machines. The socket that a call arrives on says who makes it.

use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kedger_cloud::CloudError;
use kedger_spec::Role;
use serde_json::{Value, to_value};
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Handle;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::proof::Secret;
use crate::error::{Context, Result, blocking};
use crate::layout::Layout;
use crate::protocol::{self, Reply, Request, SOCKET};
use crate::{files, records, volume};

const REQUEST_BYTES: u64 = 8192;
const TRANSFER_TIME: Duration = Duration::from_secs(5);
/// For each machine, so that none can use up the daemon's descriptors.
const CONCURRENT_CALLS: usize = 16;
/// An accept error repeats at once, so a retry without a pause would spin.
pub(super) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Calls {
    layout: Layout,
    secret: Arc<Secret>,
    runtime: Handle,
}

/// Serves one machine until it is dropped.
pub(super) struct Line(AbortHandle);

impl Drop for Line {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Calls {
    pub(super) fn new(layout: Layout, secret: Secret, runtime: Handle) -> Self {
        Self { layout, secret: Arc::new(secret), runtime }
    }

    pub(super) fn listen(&self, instance: &str) -> Result<Line> {
        let folder = self.layout.machine(instance).host();
        let path = folder.join(SOCKET);
        files::remove(&path)?;
        // A socket's path has at most 107 bytes, and the data folder's may be longer.
        let open = File::open(&folder).at("open", &folder)?;
        let _entered = self.runtime.enter();
        let listener =
            UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", open.as_raw_fd())).at("listen on", &path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600)).at("protect", &path)?;
        Ok(Line(self.runtime.spawn(self.clone().serve(listener, instance.to_owned())).abort_handle()))
    }

    async fn serve(self, listener: UnixListener, instance: String) {
        let mut calls = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if calls.len() < CONCURRENT_CALLS => match accepted {
                    Ok((stream, _)) => drop(calls.spawn(self.clone().converse(stream, instance.clone()))),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
                Some(_) = calls.join_next() => {}
            }
        }
    }

    async fn converse(self, mut stream: UnixStream, instance: String) {
        let Ok(request) = timeout(TRANSFER_TIME, protocol::receive(&mut stream, REQUEST_BYTES)).await else {
            return;
        };
        let outcome = match request.cannot("read the request") {
            Ok(request) => blocking(move || self.answer(&instance, request)).await,
            Err(error) => Err(error),
        };
        // A caller that has left needs no reply.
        let _ = timeout(TRANSFER_TIME, protocol::send(&mut stream, &Reply::from(outcome))).await;
    }

    fn answer(&self, caller: &str, request: Request) -> Result<Value> {
        // The daemon's own trouble in reading its folder is no verdict on the call.
        let passing = |error: CloudError| CloudError { transient: true, ..error };
        let layout = &self.layout;
        let machine = records::live_machine(layout, caller).map_err(passing)?;
        let machine = machine.ok_or_else(|| CloudError::permanent(format!("{caller} has been terminated")))?;
        match request {
            Request::Prove { request } => to_value(self.secret.prove(caller, request, Timestamp::now())),
            _ if machine.instance.role != Role::ControlPlane => {
                return Err(CloudError::permanent(format!(
                    "only control-plane machines may make this call, and {caller} is none"
                )));
            }
            Request::Verify { proof, request } => {
                let id = self.secret.verify(&proof, request, Timestamp::now())?;
                let prover = records::live_machine(layout, id).map_err(passing)?;
                to_value(
                    prover
                        .ok_or_else(|| CloudError::permanent(format!("the proof is of {id}, which is gone")))?
                        .instance,
                )
            }
            Request::Instances => to_value(records::instances(layout).map_err(passing)?),
            Request::Volumes => to_value(volume::list(layout).map_err(passing)?),
            Request::Attach { volume } => {
                let init = machine.init.ok_or_else(|| CloudError::transient(format!("{caller} is still starting")))?;
                to_value(volume::attach(layout, &volume, &machine.instance, &init)?)
            }
        }
        .cannot("write the reply")
    }
}

#[cfg(test)]
mod tests {
    use kedger_assets::Digest;
    use kedger_cloud::Host;

    use super::*;
    use crate::LocalHost;
    use crate::process::Process;
    use crate::provider::fixtures;
    use crate::records::MachineRecord;

    /// The test's own process stands for the machine's init.
    fn machine(calls: &Calls, id: &str, role: Role) -> (LocalHost, Line) {
        let paths = calls.layout.machine(id);
        files::create_private(&paths.host()).unwrap();
        let launcher = Process::current().unwrap();
        let init = Some(launcher.clone());
        let record = MachineRecord { instance: fixtures::instance(id, role), network: String::new(), launcher, init };
        files::write(&paths.record(), &record).unwrap();
        (LocalHost { folder: paths.host() }, calls.listen(id).unwrap())
    }

    #[tokio::test]
    async fn the_socket_decides_who_calls_and_what_it_may_ask() {
        let data = tempfile::tempdir().unwrap();
        let layout = Layout::new(data.path(), "ab");
        let calls = Calls::new(layout.clone(), Secret::new(b"secret"), Handle::current());
        let (server, _line) = machine(&calls, "i-1", Role::ControlPlane);
        let (worker, _line) = machine(&calls, "i-2", Role::Node);
        let mut role = fixtures::blueprint().volumes.remove(0);
        role.zone = "b".into();
        let elsewhere = volume::create(&layout, &role).unwrap();
        let request = Digest::of(b"request");
        let proof = worker.prove(request).await.unwrap();
        assert_eq!(server.verify(&proof, request).await.unwrap().id, "i-2");
        assert_eq!(server.instances().await.unwrap().len(), 2);
        assert_eq!(server.volumes().await.unwrap()[0].id, elsewhere);

        let refused =
            |error: CloudError, reason: &str| assert!(!error.transient && error.message.contains(reason), "{error:?}");
        refused(worker.verify(&proof, request).await.unwrap_err(), "only control-plane");
        refused(worker.instances().await.unwrap_err(), "only control-plane");
        refused(worker.volumes().await.unwrap_err(), "only control-plane");
        refused(worker.attach(&elsewhere).await.unwrap_err(), "only control-plane");
        refused(server.attach(&elsewhere).await.unwrap_err(), "is for group control-plane in b");
        refused(server.attach("vol-0").await.unwrap_err(), "no volume");
        refused(server.verify(&"x".repeat(1 << 20), request).await.unwrap_err(), "not valid");

        files::remove_tree(&layout.machine("i-2").folder).unwrap();
        refused(server.verify(&proof, request).await.unwrap_err(), "is gone");
        assert!(worker.prove(request).await.unwrap_err().transient);
    }
}
