//! The provider as the agent on an instance sees it. A worker calls no API but S3, and Auto Scaling as it ends.

mod devices;
mod ecr;
mod identity;
mod metadata;
mod notices;
mod pace;
mod proof;
mod recent;
mod record;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use aws_sdk_sts::config::Credentials;
use aws_sdk_sts::config::ProvideCredentials;
pub use ecr::ecr_credentials;
use kedger_assets::Digest;
use kedger_cloud::{CloudError, ClusterRef, Host, HostFacts, Instance, Notice, Volume};
use kedger_revision::Revision;
use kedger_spec::aws::PodAddresses;
use kedger_spec::{AwsMachine, Role};
use kedger_state::ClusterStore;
pub use proof::Prover;
use tokio::sync::OnceCell;

use crate::failure::{Failure, Outlook, Result, Tolerate};
use crate::kinds::{DnsRecord, count};
use crate::ledger::{LedgerFile, ledger_key};
use crate::look::{Look, Scope};
use crate::machines;
use crate::names::Names;
use crate::session::Session;
use metadata::{Document, Metadata};
use recent::Recent;

type Answer<T> = std::result::Result<T, CloudError>;

/// systemd writes this file when it runs in a container.
const CONTAINER_MARK: &str = "/run/systemd/container";
/// The kubelet's own limit.
const USUAL_MAX_PODS: u32 = 110;
/// Volumes are asked for many times in a row, and EC2 itself refuses an attachment that comes too late.
const VOLUMES_AGE: Duration = Duration::from_secs(1);

/// A machine, with what only EC2's own description tells.
#[derive(Clone)]
struct Listed {
    instance: Instance,
    public_address: Option<String>,
    /// The ARN of its instance profile.
    profile: Option<String>,
    devices: Vec<String>,
}

/// What a machine has found out about itself.
struct Own {
    document: Document,
    group: String,
    role: Role,
    aws: AwsMachine,
    session: Session,
}

/// The agent's side of the provider. Making one calls nothing.
pub struct AwsHost {
    store: ClusterStore,
    cluster: ClusterRef,
    revision: Digest,
    metadata: Metadata,
    own: OnceCell<Own>,
    machines: Recent<Arc<Vec<Listed>>>,
    volumes: Recent<Vec<(Volume, aws_sdk_ec2::types::Volume)>>,
    verifier: identity::Verifier,
    record: record::Keeper,
}

impl AwsHost {
    /// For the machine that this process runs on, by what its user-data says.
    pub fn new(store: ClusterStore, cluster_id: &str, revision: Digest) -> Self {
        Self {
            cluster: ClusterRef { name: store.name().to_owned(), id: cluster_id.to_owned() },
            store,
            revision,
            metadata: Metadata::new(),
            own: OnceCell::new(),
            machines: Recent::default(),
            volumes: Recent::default(),
            verifier: identity::Verifier::default(),
            record: record::Keeper::default(),
        }
    }

    async fn own(&self) -> Result<&Own> {
        let find_out = || async {
            let (document, revision) = (self.metadata.document().await?, self.read_revision().await?);
            let aws = revision.settings.aws.ok_or_else(|| CloudError::permanent("the revision is not for AWS"))?;
            let ledger = Arc::new(LedgerFile::new(self.store.store().clone(), ledger_key(&self.store)?));
            let session = Session::open(self.cluster.clone(), &aws.region, ledger).await;
            Ok(Own { document, group: revision.group, role: revision.role, aws, session })
        };
        self.own.get_or_try_init(find_out).await
    }

    /// A worker may read only its role's folder, so that one is tried first.
    async fn read_revision(&self) -> Result<Revision> {
        if let Some(revision) = self.store.revision(Role::Node, self.revision).await? {
            return Ok(revision);
        }
        let missing = format!("the revision {} is missing or damaged in the state store", self.revision.short());
        match self.store.revision(Role::ControlPlane, self.revision).await {
            Ok(Some(revision)) => Ok(revision),
            Ok(None) => Err(Failure::new(Outlook::Busy, missing)),
            Err(error) => Err(Failure::new(Outlook::Busy, format!("{missing}, or else {error}"))),
        }
    }

    /// With the ledger as it was last read. A running cluster outlives an outage of the store.
    async fn look(&self) -> Result<Look<'_>> {
        Ok(Look::new(&self.own().await?.session, Scope { is_shallow: true, ..Scope::default() }))
    }

    async fn look_with_ledger(&self) -> Result<Look<'_>> {
        let ledger = &self.own().await?.session.ledger;
        if let Err(error) = ledger.load().await
            && ledger.known().home.region.is_empty()
        {
            return Err(error);
        }
        self.look().await
    }

    /// The cluster's machines, by a listing that began after this call.
    async fn listed(&self) -> Result<Arc<Vec<Listed>>> {
        let describe = |instance, it: &aws_sdk_ec2::types::Instance| Listed {
            instance,
            public_address: it.public_ip_address.clone(),
            profile: it.iam_instance_profile().and_then(|it| it.arn.clone()),
            devices: it.block_device_mappings().iter().filter_map(|it| it.device_name.clone()).collect(),
        };
        self.machines
            .get(Duration::ZERO, async { Ok(Arc::new(machines::live(&self.look().await?, describe).await?)) })
            .await
    }

    async fn listed_self(&self) -> Result<Listed> {
        let id = &self.own().await?.document.instance_id;
        let found = self.listed().await?.iter().find(|it| it.instance.id == *id).cloned();
        found.ok_or_else(|| Failure::new(Outlook::Busy, format!("EC2 does not list {id} among the cluster's machines")))
    }

    async fn disks(&self) -> Result<Vec<(Volume, aws_sdk_ec2::types::Volume)>> {
        self.volumes.get(VOLUMES_AGE, async { machines::volumes(&self.look_with_ledger().await?).await }).await
    }

    async fn describe(&self) -> Result<HostFacts> {
        let Own { document, group, role, aws, .. } = self.own().await?;
        let (id, zone) = (&document.instance_id, &document.availability_zone);
        let instance = Instance {
            id: id.clone(),
            group: group.clone(),
            role: *role,
            zone: zone.clone(),
            address: document.private_ip,
            machine_type: Some(document.instance_type.clone()),
            revision: self.revision,
            launched_at: document.pending_time,
            is_outside: *role == Role::ControlPlane && self.listed_self().await?.instance.is_outside,
            principal: Some(machines::arn(&aws.region, &document.account_id, id)),
        };
        Ok(HostFacts {
            instance,
            provider_id: format!("aws:///{zone}/{id}"),
            shares_kernel: std::path::Path::new(CONTAINER_MARK).exists(),
            max_pods: if aws.pod_addresses == Some(PodAddresses::Singly) { self.max_pods().await? } else { None },
        })
    }

    /// Each interface keeps its first address, and two pods are on the host's network.
    async fn max_pods(&self) -> Result<Option<u32>> {
        let Own { document, session, .. } = self.own().await?;
        let types = session.machine_types.describe(&BTreeSet::from([document.instance_type.clone()])).await?;
        Ok(types.values().find_map(|it| it.network_info()).map(|network| {
            let addresses = count(network.ipv4_addresses_per_interface()).saturating_sub(1);
            (count(network.maximum_network_interfaces()).saturating_mul(addresses).saturating_add(2))
                .min(USUAL_MAX_PODS)
        }))
    }

    async fn sign(&self, request: Digest) -> Result<String> {
        let session = &self.own().await?.session;
        let no_role = |cause: String| Failure::new(Outlook::Busy, format!("this machine has no credentials: {cause}"));
        let provider = session.sdk.credentials_provider().ok_or_else(|| no_role("there is no source".to_owned()))?;
        let credentials = provider.provide_credentials().await.map_err(|error| no_role(error.to_string()))?;
        Ok(Prover::of(session).prove(&credentials, request)?)
    }

    async fn balancer_names(&self) -> Result<Vec<String>> {
        let look = self.look_with_ledger().await?;
        if DnsRecord::of_machines(&look.ledger).is_some() {
            return Ok(Vec::new());
        }
        Ok(Vec::from_iter(machines::balancer_host(&look).await?))
    }

    async fn complete_hook(&self) -> Result<()> {
        let Own { document, group, role, session, .. } = self.own().await?;
        let request = (session.scaling.complete_lifecycle_action())
            .auto_scaling_group_name(session.names().scaling_group(group, *role))
            .lifecycle_hook_name(Names::hook(group))
            .instance_id(&document.instance_id)
            .lifecycle_action_result("CONTINUE");
        // There is nothing to complete before the balancers have let go, nor in a group without the hook.
        request.send().await.unless(&["ValidationError"]).map(drop)
    }
}

#[async_trait]
impl Host for AwsHost {
    async fn facts(&self) -> Answer<HostFacts> {
        Ok(self.describe().await?)
    }

    async fn prove(&self, request: Digest) -> Answer<String> {
        Ok(self.sign(request).await?)
    }

    async fn verify(&self, proof: &str, request: Digest) -> Answer<Instance> {
        Ok(self.verifier.verify(self, proof, request).await?)
    }

    async fn instances(&self) -> Answer<Vec<Instance>> {
        Ok(self.listed().await?.iter().map(|it| it.instance.clone()).collect())
    }

    async fn attach(&self, volume: &str) -> Answer<PathBuf> {
        Ok(devices::attach(self, volume).await?)
    }

    async fn volumes(&self) -> Answer<Vec<Volume>> {
        Ok(self.disks().await?.into_iter().map(|(volume, _)| volume).collect())
    }

    async fn api_names(&self) -> Answer<Vec<String>> {
        Ok(self.balancer_names().await?)
    }

    async fn advertise(&self, is_serving: bool) -> Answer<()> {
        Ok(self.record.keep(self, is_serving).await?)
    }

    async fn registry_login(&self, image: &str) -> Answer<Option<String>> {
        ecr::login(image, &self.own().await?.aws.region).await
    }

    async fn notice(&self) -> Answer<Option<Notice>> {
        Ok(notices::read(&self.metadata, &self.own().await?.aws.notices).await?)
    }

    async fn release(&self) -> Answer<()> {
        Ok(self.complete_hook().await?)
    }
}
