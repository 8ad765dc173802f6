//! A host of a test's own, which leaves nothing behind.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::moto::COMMAND_KEY;
use crate::namespaces::Namespaces;
use crate::turn::{HOST, Turn};
use crate::{BUCKET, Cmd, Moto, assets_folder, post_mortem};

pub(crate) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A network with no uplink, its own mounts and processes, a clean environment and a scratch folder.
///
/// Dropping it deletes its clusters. After a panic, it first prints what they have to say.
pub struct Sandbox {
    /// It comes first, because the namespaces cannot end while it is in them.
    moto: Option<Moto>,
    pub(crate) namespaces: Namespaces,
    pub(crate) has_stand_ins: bool,
    pub(crate) has_runner: bool,
    /// The id of every cluster and machine that it was seen to have.
    pub(crate) ids: Mutex<BTreeSet<String>>,
    /// Every cgroup that a snapshot has found one of its processes in.
    pub(crate) cgroups: Mutex<BTreeSet<PathBuf>>,
    pub(crate) binary: PathBuf,
    folder: TempDir,
    _turn: Option<Turn<'static>>,
}

impl Sandbox {
    /// A sandbox for real clusters of the kedger at `binary`. It waits until it has the host to itself.
    pub fn new(binary: impl AsRef<Path>) -> Self {
        Self::for_clusters(binary.as_ref(), HOST.take_all())
    }

    /// As [`Sandbox::new`], but one more such sandbox may exist beside it.
    pub fn shared(binary: impl AsRef<Path>) -> Self {
        Self::for_clusters(binary.as_ref(), HOST.take_one())
    }

    fn for_clusters(binary: &Path, turn: Turn<'static>) -> Self {
        let mut sandbox = Self::make(binary, Some(turn));
        // Unpacking a root takes seconds, and no cluster changes one.
        let roots = sandbox.binary.with_file_name("lab-roots");
        fs::create_dir_all(&roots).expect("cannot make a folder beside the binary");
        fs::set_permissions(&roots, Permissions::from_mode(0o700)).expect("cannot protect the shared roots");
        fs::create_dir(sandbox.local_dir()).expect("cannot write to the sandbox");
        symlink(roots, sandbox.local_dir().join("roots")).expect("cannot write to the sandbox");
        // A build in mid-test must not change what is tested.
        let own = sandbox.path("kedger");
        sandbox.program("cp").arg(&sandbox.binary).arg(&own).ok();
        sandbox.binary = own;
        sandbox
    }

    /// A sandbox for commands that start no machine. Many can exist at once.
    pub fn offline(binary: impl AsRef<Path>) -> Self {
        Self::make(binary.as_ref(), None)
    }

    fn make(binary: &Path, turn: Option<Turn<'static>>) -> Self {
        let namespaces = Namespaces::new();
        let folder = scratch_folder().expect("cannot make the sandbox's folder");
        fs::create_dir(folder.path().join("home")).expect("cannot write to the sandbox");
        Self {
            moto: None,
            namespaces,
            has_stand_ins: false,
            has_runner: false,
            ids: Mutex::default(),
            cgroups: Mutex::default(),
            binary: binary.canonicalize().unwrap_or_else(|error| panic!("cannot find {}: {error}", binary.display())),
            folder,
            _turn: turn,
        }
    }

    /// Starts moto in it, and gives every command the store `s3://`[`BUCKET`]`/clusters` and dummy credentials.
    pub fn with_s3_store(mut self) -> Self {
        self.moto.insert(Moto::start(&self.namespaces, None)).make_bucket(BUCKET);
        self
    }

    /// As [`Sandbox::with_s3_store`], but requests are held to `region`, which only the store's URL names.
    pub fn with_aws(mut self, region: &str) -> Self {
        self.moto.insert(Moto::start(&self.namespaces, Some(region))).reset();
        self
    }

    /// The moto that [`Sandbox::with_s3_store`] or [`Sandbox::with_aws`] started.
    pub fn moto(&self) -> &Moto {
        self.moto.as_ref().expect("this sandbox has no S3 store")
    }

    /// Makes the next cluster unpack its machine root, as on a fresh host.
    pub fn forget_roots(&self) {
        self.program("rm").arg("-rf").arg(self.local_dir().join("roots")).ok();
    }

    /// The scratch folder, in which commands start.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A path in the scratch folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder().join(relative)
    }

    /// The state store's folder.
    pub fn state(&self) -> PathBuf {
        self.path("state")
    }

    /// `KEDGER_LOCAL_DIR`.
    pub fn local_dir(&self) -> PathBuf {
        self.path("local")
    }

    /// `KUBECONFIG`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.path("kubeconfig")
    }

    /// Any program, with the sandbox's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Cmd<'_> {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder())
            .env_clear()
            .env("PATH", PATH)
            .env("HOME", self.path("home"))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("KEDGER_LOCAL_DIR", self.local_dir())
            .env("KEDGER_STATE_STORE", format!("file://{}", self.state().display()))
            .env("KUBECONFIG", self.kubeconfig());
        match self.has_stand_ins {
            true => command.env("KEDGER_ASSETS", self.stand_in_assets()).env("KEDGER_BASE_URL", self.stand_in_agents()),
            false if self.has_runner => command.env("KEDGER_ASSETS", self.own_assets()),
            false => command.env("KEDGER_ASSETS", assets_folder()),
        };
        if let Some(moto) = &self.moto {
            let store = format!("s3://{BUCKET}/clusters");
            match &moto.home {
                Some(region) => command.env("KEDGER_STATE_STORE", format!("{store}?region={region}")),
                None => command.env("KEDGER_STATE_STORE", store).env("AWS_REGION", moto.region()),
            };
            command
                .env("AWS_ENDPOINT_URL", moto.url())
                .envs([("AWS_ACCESS_KEY_ID", COMMAND_KEY), ("AWS_SECRET_ACCESS_KEY", COMMAND_KEY)]);
        }
        Cmd::new(self, command)
    }

    /// `kedger ARGUMENTS`.
    pub fn kedger(&self, arguments: &str) -> Cmd<'_> {
        self.program(&self.binary).args(arguments)
    }

    /// Runs `work` on a thread that has the sandbox's network and mounts, as a client of a cluster must.
    pub fn inside<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.namespaces.enter(&["net", "mnt"], work)
    }

    /// The words that run a command in it, from a shell.
    pub fn entrance(&self) -> String {
        self.namespaces.entrance()
    }

    /// The names of the clusters of which the store holds anything.
    pub fn stored_clusters(&self) -> Vec<String> {
        let mut names = names_in(&self.state());
        names.retain(|name| !name.starts_with('.'));
        names
    }

    /// The provider's folder of each cluster that has one.
    pub fn cluster_folders(&self) -> Vec<PathBuf> {
        let clusters = self.local_dir().join("clusters");
        names_in(&clusters).iter().map(|id| clusters.join(id)).collect()
    }

    /// The folders that have a `machines` folder.
    pub(crate) fn machine_homes(&self) -> Vec<PathBuf> {
        self.cluster_folders().into_iter().chain(self.has_runner.then(|| self.runner_folder())).collect()
    }

    pub(crate) fn note_ids(&self) {
        let mut ids = names_in(&self.local_dir().join("clusters"));
        ids.extend(self.cluster_folders().iter().flat_map(|cluster| names_in(&cluster.join("machines"))));
        self.ids.lock().unwrap_or_else(PoisonError::into_inner).extend(ids);
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.machine_homes().is_empty() {
            return;
        }
        let has_failed = std::thread::panicking();
        if has_failed {
            post_mortem::print(self);
        }
        if self.has_runner {
            self.moto().control("runner/stop", serde_json::Value::Null);
        }
        let delete =
            |name: &String| self.kedger("delete cluster --delete-backups --yes").arg(name).run().success().err();
        let errors: String = self.stored_clusters().iter().filter_map(delete).collect();
        if has_failed {
            eprint!("{errors}");
        } else {
            assert!(errors.is_empty(), "cannot clean up: {errors}");
        }
    }
}

/// A temporary folder that machines can use. They need a disk, and /tmp is often memory.
pub fn scratch_folder() -> std::io::Result<TempDir> {
    TempDir::with_prefix_in("kedger-lab-", std::env::var_os("TMPDIR").unwrap_or_else(|| "/var/tmp".into()))
}

/// The sorted names in a folder. One that is missing has none.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// All that is below a folder and is no folder, sorted. Links are not followed.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => files_under(&path),
        _ => vec![path],
    };
    names_in(folder).iter().flat_map(|name| expand(folder.join(name))).collect()
}
