//! How a server is told to stop.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::{Invalid, scalar};

/// Under what a terminal takes as one line, and what a pipe takes whole or not at all.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[serde(expecting = "a block with `command` or `signal`")]
pub struct StopSpec {
    /// A line to type on its console, in place of a signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// By default SIGTERM, or an image's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<StopSignal>,
    /// Only the main process gets the signal. In a container that is always so.
    #[serde(deserialize_with = "scalar::optional_flag", skip_serializing_if = "Option::is_none")]
    pub main_only: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum StopSignal {
    SigTerm,
    SigInt,
    SigQuit,
    SigHup,
    SigUsr1,
    SigUsr2,
    SigKill,
}

impl StopSignal {
    const ALL: [StopSignal; 7] = [
        Self::SigTerm,
        Self::SigInt,
        Self::SigQuit,
        Self::SigHup,
        Self::SigUsr1,
        Self::SigUsr2,
        Self::SigKill,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

/// In any case, and with or without `SIG`, as `kill` takes it.
impl<'de> Deserialize<'de> for StopSignal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<StopSignal, D::Error> {
        let written = scalar::parse(deserializer, "a signal's name, such as SIGINT")?;
        let name = format!("SIG{}", written.trim().to_uppercase().trim_start_matches("SIG"));
        StopSignal::ALL.into_iter().find(|it| it.name() == name).ok_or_else(|| {
            let known = StopSignal::ALL.map(StopSignal::name).join(", ");
            de::Error::custom(format!("must be one of {known}, not {written:?}"))
        })
    }
}

/// The line, without the line end that a YAML block or a shell may have left on it.
pub fn console_line(text: &str) -> Result<&str, String> {
    let line = text.trim_end_matches(['\r', '\n']);
    if line.len() > MAX_LINE_BYTES {
        Err(format!("is longer than {MAX_LINE_BYTES} bytes"))
    } else if line.contains(|c: char| c.is_control() && c != '\t') {
        Err("must be one line, without control characters".into())
    } else {
        Ok(line)
    }
}

impl StopSpec {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let Some(command) = &self.command else { return Ok(()) };
        let line = console_line(command).map_err(Invalid::at("stop.command"))?;
        Invalid::unless(!line.is_empty(), "stop.command", "must not be empty")?;
        let unused = "cannot be used with `stop.command`, which takes the signal's place";
        Invalid::unless(self.signal.is_none(), "stop.signal", unused)
    }
}
