//! The objects that kedger keeps in a cluster.

mod coredns;
mod corefile;

use std::collections::BTreeMap;

use kedger_revision::layout::leaf;
use kedger_spec::Cluster;
use kedger_state::Addons;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::ApiError;
use crate::api::request;

pub(crate) use coredns::DNS_LABEL;

/// Names the add-on that an object belongs to.
const ADDON_LABEL: &str = "app.kubernetes.io/part-of";
const MANAGER: &str = "kedger";

/// The add-ons that a cluster should have. Pure.
pub fn wanted(cluster: &Cluster) -> Addons {
    let mut addons = BTreeMap::from([
        ("bootstrap".to_owned(), vec![kubelet_access()]),
        ("coredns".to_owned(), coredns::objects(cluster)),
    ]);
    for (name, objects) in &mut addons {
        for object in objects {
            let labels = &mut object["metadata"]["labels"];
            labels[ADDON_LABEL] = json!(name);
            labels["app.kubernetes.io/managed-by"] = json!(MANAGER);
        }
    }
    Addons { addons }
}

/// Lets the API server reach kubelets for `logs` and `exec`, without being a cluster admin.
fn kubelet_access() -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": { "name": "kedger:kubelet-api-admin" },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:kubelet-api-admin" },
        "subjects": [{ "apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": leaf::API_TO_KUBELET }],
    })
}

/// Applies every object, with server-side apply.
pub async fn apply(client: &kube::Client, addons: &Addons) -> Result<(), ApiError> {
    for (addon, objects) in &addons.addons {
        for value in objects {
            let malformed = |cause: String| ApiError::new(format!("read the add-on {addon}"), cause);
            let object: DynamicObject =
                serde_json::from_value(value.clone()).map_err(|error| malformed(error.to_string()))?;
            let types = object.types.as_ref().ok_or_else(|| malformed("an object has no kind".to_owned()))?;
            let kind = GroupVersionKind::try_from(types).map_err(|error| malformed(error.to_string()))?;
            let resource = ApiResource::from_gvk(&kind);
            let api: Api<DynamicObject> = match object.namespace() {
                Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &resource),
                None => Api::all_with(client.clone(), &resource),
            };
            let name = object.name_any();
            let action = format!("apply {} {name} of the add-on {addon}", kind.kind);
            request(&action, api.patch(&name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(value))).await?;
        }
    }
    Ok(())
}
