//! One cluster in a sandbox, through `kedger` and `kubectl`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Cmd, KUBERNETES, Machine, Output, PATIENCE, Sandbox, items, kubernetes_program, text, wait_for};

/// A cluster's name in a sandbox.
pub struct Cluster<'a> {
    pub sandbox: &'a Sandbox,
    pub name: String,
}

impl Sandbox {
    /// The cluster of this name, whether or not it exists.
    pub fn cluster(&self, name: &str) -> Cluster<'_> {
        Cluster { sandbox: self, name: name.to_owned() }
    }
}

impl<'a> Cluster<'a> {
    /// `kedger ARGUMENTS --name NAME`.
    pub fn kedger(&self, arguments: &str) -> Cmd<'a> {
        self.sandbox.kedger(arguments).arg("--name").arg(&self.name)
    }

    /// `kubectl ARGUMENTS` as the cluster's admin.
    pub fn kubectl(&self, arguments: &str) -> Cmd<'a> {
        let kubectl = kubernetes_program(&crate::assets_folder(), "kubectl");
        self.sandbox.program(kubectl).arg("--context").arg(&self.name).args(arguments)
    }

    /// `kedger create cluster` on the local provider, with more flags.
    pub fn create(&self, flags: &str) -> Cmd<'a> {
        self.kedger(&format!("create cluster --cloud local --kubernetes-version {KUBERNETES} {flags}"))
    }

    /// `kedger update cluster --yes --admin`.
    pub fn update(&self) -> Cmd<'a> {
        self.kedger("update cluster --yes --admin")
    }

    /// Stores a manifest for local machines, builds the cluster and waits until it is healthy.
    /// Returns the output of `create`.
    #[track_caller]
    pub fn launch(&self, manifest: &str) -> Output {
        let created = self.kedger("create -f - --cloud local").stdin(manifest).ok();
        self.update().ok();
        self.await_healthy();
        created
    }

    /// Changes a stored group with `get` and `replace`. `change` gets the group's `spec`.
    pub fn edit_group(&self, group: &str, change: impl FnOnce(&mut Value)) {
        let mut object = self.kedger("get ig -o json").arg(group).ok().json();
        change(&mut object["spec"]);
        self.kedger("replace -f -").stdin(object.to_string()).ok();
    }

    /// The same for the cluster's own `spec`.
    pub fn edit(&self, change: impl FnOnce(&mut Value)) {
        let mut object = self.kedger("get cluster -o json").arg(&self.name).ok().json();
        change(&mut object["spec"]);
        self.kedger("replace -f -").stdin(object.to_string()).ok();
    }

    /// `kedger rolling-update cluster --yes`, with more flags.
    pub fn roll(&self, flags: &str) -> Cmd<'a> {
        self.kedger("rolling-update cluster --yes").args(flags).within(4 * PATIENCE)
    }

    /// The sorted names of all Nodes.
    #[track_caller]
    pub fn nodes(&self) -> Vec<String> {
        let nodes = self.object("nodes");
        let mut names = Vec::from_iter(items(&nodes["items"]).iter().map(|it| text(&it["metadata"]["name"])));
        names.sort();
        names
    }

    /// Sets a stored group's least and greatest size.
    pub fn resize(&self, group: &str, size: u32) {
        self.edit_group(group, |spec| (spec["minSize"], spec["maxSize"]) = (json!(size), json!(size)));
    }

    /// Waits until `validate` passes.
    #[track_caller]
    pub fn await_healthy(&self) -> Output {
        self.kedger(&format!("validate cluster --wait {}s", PATIENCE.as_secs())).within(2 * PATIENCE).ok()
    }

    /// Waits until `validate` fails with this id, and returns that failure.
    #[track_caller]
    pub fn await_failure(&self, id: &str) -> Value {
        wait_for(&format!("validate to report {id}"), || {
            let output = self.kedger("validate cluster -o json").run();
            let verdict = if output.code == Some(2) { output.json() } else { Value::Null };
            let found = items(&verdict["failures"]).iter().find(|failure| failure["id"] == id);
            found.cloned().ok_or_else(|| output.to_string())
        })
    }

    /// Its machines, sorted by id.
    pub fn machines(&self) -> Vec<Machine<'a>> {
        let rows = self.kedger("get instances -o json").ok().json();
        let mut machines: Vec<_> = items(&rows).iter().map(|row| Machine::new(self.sandbox, row)).collect();
        machines.sort_by(|a, b| a.id.cmp(&b.id));
        machines
    }

    /// The sorted ids of its machines.
    pub fn machine_ids(&self) -> Vec<String> {
        self.machines().into_iter().map(|machine| machine.id).collect()
    }

    /// Its control-plane machines.
    pub fn control_plane(&self) -> Vec<Machine<'a>> {
        self.machines().into_iter().filter(|machine| machine.role == "control-plane").collect()
    }

    /// Its workers.
    pub fn workers(&self) -> Vec<Machine<'a>> {
        self.machines().into_iter().filter(|machine| machine.role == "node").collect()
    }

    /// One Kubernetes object, such as `node/NAME`.
    #[track_caller]
    pub fn object(&self, name: &str) -> Value {
        self.kubectl("get -o json").args(name).ok().json()
    }

    /// Whether a machine's Node takes no new pods.
    #[track_caller]
    pub fn is_cordoned(&self, machine: &Machine) -> bool {
        self.object(&format!("node/{}", machine.id))["spec"]["unschedulable"] == true
    }

    /// The sorted names of the Nodes that are Ready; none while the API is down.
    pub fn ready_nodes(&self) -> Vec<String> {
        let Ok(output) = self.kubectl("get nodes -o json --request-timeout 5s").run().success() else {
            return Vec::new();
        };
        let is_ready = |node: &&Value| {
            items(&node["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        let mut names: Vec<_> = items(&output.json()["items"])
            .iter()
            .filter(is_ready)
            .map(|node| text(&node["metadata"]["name"]))
            .collect();
        names.sort();
        names
    }

    /// Runs a script in a busybox pod labelled `app=NAME` on a machine, and returns the pod once it is Ready.
    #[track_caller]
    pub fn start_pod(&self, name: &str, machine: &Machine, script: &str) -> Value {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": name}},
            "spec": {
                "nodeName": machine.id,
                "terminationGracePeriodSeconds": 0,
                "tolerations": [{"operator": "Exists"}],
                "containers": [{
                    "name": name,
                    "image": "kedger.local/busybox:latest",
                    "imagePullPolicy": "Never",
                    "command": ["sh", "-c", script],
                }],
            },
        });
        // A pod is refused until its namespace has a service account.
        wait_for("the pod to be admitted", || self.kubectl("apply -f -").stdin(pod.to_string()).run().success());
        self.kubectl(&format!("wait --for condition=Ready pod/{name} --timeout 2m")).ok();
        self.object(&format!("pod/{name}"))
    }

    /// The data of a record below `kedger/`, in a store on S3.
    #[track_caller]
    pub fn record_in_bucket(&self, relative: &str) -> Value {
        let reply =
            self.sandbox.moto().s3(&format!("GET /{}/clusters/{}/kedger/{relative}", crate::BUCKET, self.name), "");
        let (_, body) = reply.split_once("\r\n\r\n").expect("the reply has no body");
        serde_json::from_str::<Value>(body).expect("a record is JSON")["data"].take()
    }

    /// A path in the cluster's part of the state store.
    pub fn stored(&self, relative: &str) -> PathBuf {
        self.sandbox.state().join(&self.name).join(relative)
    }
}
