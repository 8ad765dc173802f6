//! The issuers and keys of service account tokens, which add to those that kedger sets.

use crate::cursor::Cursor;
use crate::{Component, Diagnostics, Severity};

const ISSUER: &str = "service-account-issuer";
const KEYS: &str = "service-account-key-file";
const SIGNING_KEY: &str = "service-account-signing-key-file";
/// Where kOps puts its own key pair. kedger's machines have no such files.
const KOPS_KEYS: [&str; 5] = [
    "/srv/kubernetes/server.key",
    "/srv/kubernetes/service-account.key",
    "/srv/kubernetes/service-account.pub",
    "/srv/kubernetes/kube-apiserver/service-account.key",
    "/srv/kubernetes/kube-apiserver/service-account.pub",
];

/// Completes the flags that the table gave `server` from its section, `written`.
pub(super) fn complete(written: &Cursor, server: &mut Component, found: &mut Diagnostics) {
    let flags = &mut server.flags;
    let additional = written.get("additionalServiceAccountIssuers").items();
    if !additional.is_empty() {
        // The first issuer signs, and the API server refuses one that is given twice.
        let own = || vec![format!("https://api.internal.{}", written.object.name())];
        let issuers = flags.entry(ISSUER.to_owned()).or_insert_with(own);
        for issuer in additional.iter().filter_map(Cursor::text) {
            if !issuers.iter().any(|listed| listed == issuer) {
                issuers.push(issuer.to_owned());
            }
        }
    }

    let is_kops = |path: &str| KOPS_KEYS.contains(&path);
    let mut named = written.get("serviceAccountKeyFile").items();
    named.push(written.get("serviceAccountSigningKeyFile"));
    for key in named.iter().filter(|key| key.text().is_some_and(is_kops)) {
        found.push(key.about(Severity::Note, "obsolete", "is kOps' own key, and kedger's takes its place"));
    }
    let mut take = |flag| flags.remove(flag).into_iter().flatten().filter(|path| !is_kops(path)).collect::<Vec<_>>();
    let (mut keys, signing) = (take(KEYS), take(SIGNING_KEY));
    // Whatever signs tokens must also verify them.
    keys.extend(signing.iter().cloned());
    keys.sort();
    keys.dedup();
    for (flag, paths) in [(KEYS, keys), (SIGNING_KEY, signing)] {
        flags.extend((!paths.is_empty()).then(|| (flag.to_owned(), paths)));
    }
}
