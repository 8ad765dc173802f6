//! The script that a machine runs on its first boot.

use kedger_assets::Digest;

use crate::{CloudError, ClusterRef, Launch};

/// Where the agent is installed on a machine.
pub const AGENT_PATH: &str = "/opt/kedger/bin/kedger";

/// A script that fetches the agent, checks its SHA-256, and names one revision.
///
/// `fetch` is the provider's shell command that writes the agent to the file `"$1"`.
/// `store` is the state store's URL as the machine sees it.
pub fn bootstrap_script(
    cluster: &ClusterRef,
    cloud: kedger_spec::Cloud,
    launch: &Launch,
    store: &str,
    fetch: &str,
) -> Result<String, CloudError> {
    let revision = launch.revision.to_string();
    let words = [
        AGENT_PATH,
        "node",
        "install",
        "--cloud",
        cloud.as_str(),
        "--state",
        store,
        "--name",
        &cluster.name,
        "--cluster-id",
        &cluster.id,
        "--revision",
        &revision,
    ];
    let install =
        shlex::try_join(words).map_err(|error| CloudError::permanent(format!("cannot write user-data: {error}")))?;
    Ok(script(launch.agent.sha256, fetch, &install))
}

fn script(sha256: Digest, fetch: &str, install: &str) -> String {
    format!(
        r#"#!/bin/sh
set -eu
fetch() {{
  {fetch}
}}
agent={AGENT_PATH}
mkdir -p "${{agent%/*}}"
while :; do
  if ! fetch "$agent.new"; then
    echo "kedger: cannot fetch the agent; trying again" >&2
  elif ! echo "{sha256}  $agent.new" | sha256sum --check --status; then
    echo "kedger: the asset agent has a wrong SHA-256 and was not run; trying again" >&2
  else
    break
  fi
  sleep 5
done
chmod 755 "$agent.new"
mv "$agent.new" "$agent"
exec {install}
"#
    )
}
