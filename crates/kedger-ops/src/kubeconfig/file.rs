//! The user's kubeconfig file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kedger_pki::Kubeconfig;
use kedger_spec::Input;
use serde_json::Value;

use crate::Error;

/// What a kubeconfig has for a cluster after a merge.
#[derive(Debug, Default)]
pub struct Merged {
    /// The cluster's name, with a suffix if that was taken by another cluster's entries.
    pub context: String,
    pub has_credential: bool,
}

/// A kubeconfig file, which may not exist yet.
#[derive(Debug, Clone)]
pub struct KubeconfigFile(pub PathBuf);

impl KubeconfigFile {
    /// The name of the current context.
    pub fn current_context(&self) -> Option<String> {
        Some(self.read().ok()?.get("current-context")?.as_str()?.to_owned())
    }

    /// The API's URL in the context that has this name.
    pub fn server(&self, context: &str) -> Result<String, Error> {
        let document = self.read()?;
        let named = |list: &str, name: &str| document[list].as_array()?.iter().find(|entry| entry["name"] == name);
        let cluster = named("contexts", context).and_then(|it| named("clusters", it["context"]["cluster"].as_str()?));
        cluster.and_then(|it| it["cluster"]["server"].as_str()).map(str::to_owned).ok_or_else(|| {
            Error::refused(
                format!("the kubeconfig {} has no server for the context {context}", self.0.display()),
                format!("run `kedger export kubeconfig {context}`, or give the URL with --api-server"),
            )
        })
    }

    /// Checks that the file has a user of this name.
    pub fn require_user(&self, user: &str) -> Result<(), Error> {
        if self.read()?["users"].as_array().is_some_and(|users| users.iter().any(|it| it["name"] == user)) {
            return Ok(());
        }
        Err(Error::refused(
            format!("the kubeconfig {} has no user {user:?}", self.0.display()),
            "add it with `kubectl config set-credentials`, or use --admin",
        ))
    }

    /// Adds or replaces one cluster's entries, and keeps all others.
    pub fn merge(&self, kubeconfig: Kubeconfig) -> Result<Merged, Error> {
        self.merge_as(kubeconfig, None)
    }

    /// The same, with a context that signs in as one of the file's own users.
    pub fn merge_as(&self, kubeconfig: Kubeconfig, user: Option<&str>) -> Result<Merged, Error> {
        let mut merged = Merged::default();
        self.change(|document| {
            let kubeconfig = Kubeconfig { name: kubeconfig.name_in(&document), ..kubeconfig };
            let mut document = kubeconfig.merge_into(document).map_err(|error| self.failure("use", &error))?;
            let mut contexts = document["contexts"].as_array_mut().into_iter().flatten();
            if let Some((user, context)) = user.zip(contexts.find(|it| it["name"] == *kubeconfig.name)) {
                context["context"]["user"] = user.into();
            }
            let named =
                |list: &str, name: &Value| document[list].as_array()?.iter().find(|entry| entry["name"] == *name);
            let user =
                named("contexts", &document["current-context"]).and_then(|it| named("users", &it["context"]["user"]));
            merged.has_credential = user.and_then(|it| it["user"].as_object()).is_some_and(|fields| !fields.is_empty());
            merged.context = kubeconfig.name;
            Ok(Some(document))
        })?;
        Ok(merged)
    }

    /// Removes a cluster's entries, if they are for the cluster that has this CA.
    pub fn remove(&self, name: &str, ca_certificate: &str) -> Result<(), Error> {
        if !self.0.exists() {
            return Ok(());
        }
        self.change(|mut document| {
            Ok(kedger_pki::remove_from_kubeconfig(&mut document, name, ca_certificate).then_some(document))
        })
    }

    fn read(&self) -> Result<Value, Error> {
        match fs::read(&self.0) {
            Ok(bytes) => Ok(kedger_spec::yaml_to_json(&Input { name: self.0.display().to_string(), bytes })?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
            Err(error) => Err(self.failure("read", &error)),
        }
    }

    fn change(&self, change: impl FnOnce(Value) -> Result<Option<Value>, Error>) -> Result<(), Error> {
        let failed = |error: io::Error| self.failure("write", &error);
        // Through a link, not over it.
        let path = fs::canonicalize(&self.0).or_else(|_| std::path::absolute(&self.0)).map_err(failed)?;
        if path.exists() && !path.is_file() {
            return Err(self.failure("write", &"it is not a regular file"));
        }
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).map_err(failed)?;
        // Two commands for two clusters may finish at once, and each must see the other's entry.
        let lock = fs::File::open(folder).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let Some(document) = change(self.read()?)? else {
            return Ok(());
        };
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
        file.write_all(kedger_spec::to_yaml(&document).as_bytes()).map_err(failed)?;
        file.as_file().sync_all().map_err(failed)?;
        file.persist(&path).map(drop).map_err(|error| failed(error.error))
    }

    fn failure(&self, action: &str, cause: &dyn std::fmt::Display) -> Error {
        Error::refused(
            format!("cannot {action} the kubeconfig {}: {cause}", self.0.display()),
            "it was left as it was; mend it, or name another file in KUBECONFIG",
        )
    }
}
