//! Credentials come from the node's environment, or from a file that it names.

use std::sync::Arc;

use crate::api::Failure;

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

/// The node's environment.
#[derive(Clone)]
pub struct Variables(pub Arc<Lookup>);

impl Variables {
    pub fn of_this_process() -> Variables {
        Variables(Arc::new(|name| std::env::var(name).ok()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.0(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// `NAME`, or else the file `NAME_FILE`, which is read each time so that it can be replaced.
    pub(crate) async fn secret(&self, name: &str) -> Result<String, Failure> {
        let secret = match (self.get(name), self.get(&format!("{name}_FILE"))) {
            (Some(value), _) => value,
            (None, Some(path)) => {
                let unreadable =
                    |error| Failure::Invalid(format!("could not read {name}_FILE: {error}"));
                let bytes = tokio::fs::read(path).await.map_err(unreadable)?;
                encoding_rs::UTF_8.decode(&bytes).0.trim().into()
            }
            (None, None) => {
                return Err(Failure::Invalid(format!("the node has no {name}, or {name}_FILE")));
            }
        };
        let is_sendable =
            !secret.is_empty() && secret.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        is_sendable
            .then_some(secret)
            .ok_or_else(|| Failure::Invalid(format!("{name} is not one line of ASCII")))
    }
}
