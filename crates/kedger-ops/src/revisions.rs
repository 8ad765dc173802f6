//! Each group's history of revisions.

use jiff::Timestamp;
use kedger_assets::Digest;
use kedger_cloud::{FieldChange, field_changes};
use kedger_state::{ClusterStore, Entry, Event, GroupRevisions, Groups, History};

use crate::update::GroupChange;
use crate::{Context, Error, catalog};

/// One revision of one group.
#[derive(Debug, Clone)]
pub struct Row {
    pub group: String,
    pub revision: Digest,
    /// When it was first asked for, if that was recorded.
    pub since: Option<Timestamp>,
    pub is_wanted: bool,
    pub is_proven: bool,
    pub failure: Option<Failed>,
    /// From the revision before it.
    pub changes: Vec<FieldChange>,
}

/// How a revision failed its proof.
#[derive(Debug, Clone)]
pub struct Failed {
    pub machine: String,
    pub cause: String,
    /// Where the machine's logs are kept.
    pub logs: String,
}

pub(crate) async fn note(store: &ClusterStore, events: &[(&str, Digest, Event)]) -> Result<(), Error> {
    let add = |history: Option<History>| {
        let mut history = history.unwrap_or_default();
        events
            .iter()
            .for_each(|(group, revision, event)| history.note(group, *revision, event.clone(), Timestamp::now()));
        Some(history)
    };
    if events.is_empty() { Ok(()) } else { Ok(store.modify(add).await.map(drop)?) }
}

pub(crate) async fn note_changes(store: &ClusterStore, groups: &[GroupChange]) -> Result<(), Error> {
    let mut events = Vec::new();
    for GroupChange { name, before, after, .. } in groups {
        let is_new = |of: fn(&GroupRevisions) -> Digest| before.as_ref().map(of) != Some(of(after));
        events.extend(is_new(|it| it.wanted).then_some((&**name, after.wanted, Event::Wanted)));
        events.extend(is_new(|it| it.proven).then_some((&**name, after.proven, Event::Launched)));
    }
    note(store, &events).await
}

pub(crate) fn failure(
    store: &ClusterStore,
    history: &History,
    group: &str,
    revision: Digest,
) -> Result<Option<Failed>, Error> {
    let Some((machine, cause)) = history.failure(group, revision) else { return Ok(None) };
    let logs = store.store().place(&store.remains_key(machine)?);
    Ok(Some(Failed { machine: machine.to_owned(), cause: cause.to_owned(), logs }))
}

/// The revisions of the groups in `only`, or of all, oldest first.
pub async fn list(context: &Context, name: &str, only: &[String]) -> Result<Vec<Row>, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    let (groups, history) = tokio::try_join!(store.get::<Groups>(), store.get::<History>())?;
    let (groups, history) = (groups.unwrap_or_default().groups, history.unwrap_or_default());
    if let Some(unknown) = only.iter().find(|it| !groups.contains_key(*it)) {
        return Err(Error::refused(
            format!("{name} has no applied group {unknown:?}"),
            "`kedger get ig` lists the groups",
        ));
    }
    let mut rows = Vec::new();
    for (group, record) in groups.iter().filter(|(group, _)| only.is_empty() || only.contains(group)) {
        let entries: &[Entry] = history.groups.get(group).map_or(&[], |it| it);
        let since = |revision| entries.iter().find(|it| it.revision == revision).map(|it| it.at);
        let mut hashes = Vec::new();
        // What was launched before any history was kept comes first.
        let early = [record.proven, record.wanted].into_iter().filter(|it| since(*it).is_none());
        for hash in early.chain(entries.iter().map(|it| it.revision)) {
            hashes.extend((!hashes.contains(&hash)).then_some(hash));
        }
        let mut previous = None;
        for revision in hashes {
            let content = store.revision(record.role, revision).await?.map(|it| it.canonical());
            rows.push(Row {
                group: group.clone(),
                revision,
                since: since(revision),
                is_wanted: revision == record.wanted,
                is_proven: revision == record.proven,
                failure: failure(&store, &history, group, revision)?,
                changes: previous
                    .as_ref()
                    .zip(content.as_ref())
                    .map(|(old, new)| field_changes(old, new))
                    .unwrap_or_default(),
            });
            previous = content;
        }
    }
    Ok(rows)
}
