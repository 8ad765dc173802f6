//! `kedger get all | clusters | instancegroups`: what the user wrote.

use kedger_ops::catalog::{self, Stored};
use kedger_spec::{Manifest, Object};

use crate::error::CliError;
use crate::globals::{Globals, own_clusters};
use crate::ui::format::Format;
use crate::ui::table::{self, cell};

pub async fn all(globals: &Globals, cluster: Option<&str>, format: Format) -> Result<(), CliError> {
    let context = globals.context()?;
    let stored = catalog::load(&context.store, &globals.cluster(&context, cluster).await?).await?;
    let Manifest { cluster, groups, others } = &stored.manifest;
    let objects: Vec<&Object> = [cluster].into_iter().chain(groups).chain(others).collect();
    format.print_objects(&objects, false, || {
        let clusters = cluster_table(std::slice::from_ref(&stored));
        format!("Cluster\n{clusters}\nInstance Groups\n{}", group_table(&stored.manifest, &[]))
    })
}

pub async fn clusters(globals: &Globals, mut names: Vec<String>, format: Format) -> Result<(), CliError> {
    let store = globals.context()?.store;
    if names.len() <= 1 {
        names = globals.named_cluster(names.first().map(String::as_str))?.into_iter().collect();
    }
    let single = names.len() == 1;
    if names.is_empty() {
        names = own_clusters(&store).await?;
    }
    if names.is_empty() {
        return Err(CliError::new(
            format!("no clusters found in {}", store.url()),
            "check --state, or run `kedger create cluster`",
        ));
    }
    let mut clusters = Vec::new();
    for name in &names {
        clusters.push(catalog::load(&store, name).await?);
    }
    let objects: Vec<&Object> = clusters.iter().map(|stored| &stored.manifest.cluster).collect();
    format.print_objects(&objects, single, || cluster_table(&clusters))
}

pub async fn groups(globals: &Globals, names: &[String], format: Format) -> Result<(), CliError> {
    let context = globals.context()?;
    let manifest = catalog::load(&context.store, &globals.cluster(&context, None).await?).await?.manifest;
    if let Some(unknown) = names.iter().find(|name| !manifest.groups.iter().any(|group| group.name() == *name)) {
        let known: Vec<&str> = manifest.groups.iter().map(Object::name).collect();
        return Err(CliError::new(
            format!("instance group {unknown:?} not found"),
            format!("the cluster has: {}", known.join(", ")),
        ));
    }
    let objects: Vec<&Object> = manifest.groups.iter().filter(|group| is_chosen(names, group.name())).collect();
    format.print_objects(&objects, names.len() == 1, || group_table(&manifest, names))
}

fn is_chosen(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|chosen| chosen == name)
}

fn cluster_table(clusters: &[Stored]) -> String {
    let row = |stored: &Stored| {
        [stored.store.name().to_owned(), cell(Some(stored.cloud())), cell(Some(stored.manifest.zones().join(",")))]
    };
    table::render(["NAME", "CLOUD", "ZONES"], clusters.iter().map(row))
}

fn group_table(manifest: &Manifest, names: &[String]) -> String {
    let rows = manifest.group_summaries().into_iter().filter(|group| is_chosen(names, &group.name)).map(|group| {
        let (min, max) = (group.min_size.to_string(), group.max_size.to_string());
        [group.name, group.role, cell(group.machine_type), min, max, cell(Some(group.zones.join(",")))]
    });
    table::render(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "ZONES"], rows)
}
