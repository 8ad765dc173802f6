//! Lists objects, to the last page.

use std::collections::BTreeSet;

use crate::bucket::Bucket;
use crate::failure::{CHECK_THE_SERVER, Failure};

/// How far below a folder a listing goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Its objects, and its folders with a slash at their end.
    OneLevel,
    All,
}

impl Bucket {
    /// What follows `folder` in the names that start with it.
    pub(crate) async fn list(&self, folder: &str, depth: Depth) -> Result<Vec<String>, Failure> {
        let delimiter = (depth == Depth::OneLevel).then(|| "/".to_owned());
        let request = self.client.list_objects_v2().bucket(self.name()).prefix(folder).set_delimiter(delimiter);
        let (mut names, mut tokens, mut token) = (Vec::new(), BTreeSet::new(), None);
        loop {
            let page = request.clone().set_continuation_token(token).send().await;
            let page = page.map_err(|error| self.failed("ListObjectsV2", folder, &error))?;
            let objects = page.contents().iter().filter_map(|object| object.key());
            let folders = page.common_prefixes().iter().filter_map(|common| common.prefix());
            names.extend(objects.chain(folders).filter_map(|name| name.strip_prefix(folder)).map(str::to_owned));
            // A page may be short, or empty, and not be the last.
            token = page.next_continuation_token.filter(|token| !token.is_empty());
            match &token {
                None if page.is_truncated != Some(true) => return Ok(names),
                Some(token) if tokens.insert(token.clone()) => {}
                _ => {
                    let cause = "the listing is incomplete, and the reply names no further page";
                    return Err(self.failure("ListObjectsV2", folder, cause, CHECK_THE_SERVER));
                }
            }
        }
    }
}
