//! Reading flags and variables.

use matchyard_core::model::Seconds;

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(crate) fn key_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("it must be KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

pub(crate) fn positive_seconds(text: &str) -> Result<Seconds, String> {
    Some(text.parse()?)
        .filter(|seconds| *seconds > Seconds::ZERO)
        .ok_or_else(|| "it must be above 0".into())
}
