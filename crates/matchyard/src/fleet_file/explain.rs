//! Turns what is wrong with a fleet file into a message with its file, line and a hint.

use anyhow::anyhow;
use matchyard_core::model::Invalid;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter};

use super::outline::Field;
use super::{MAX_EXPANDED_MIB, MAX_VALUES, outline};
use crate::shell::printable;

const SHOWN_AROUND_THE_SPOT: usize = 60;

pub(super) struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Source<'_> {
    /// Points at the field, or at the nearest block around it if it was left out.
    pub fn invalid(&self, fleet: usize, invalid: &Invalid) -> anyhow::Error {
        let holds = |field: &Field| {
            let rest = invalid.field.strip_prefix(&field.path);
            field.path.is_empty()
                || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let field = outline::fields(self.text)
            .into_iter()
            .rfind(|field| field.fleet == fleet && holds(field));
        self.show(field.map(|field| field.key), &invalid.to_string())
    }

    pub fn parse_error(&self, error: &Error) -> anyhow::Error {
        let location = error.location();
        if is_too_large(error) {
            let message = format!(
                "with its aliases expanded, the file is over the limit of {MAX_VALUES} values or {MAX_EXPANDED_MIB} MiB"
            );
            return self.show(location, &message);
        }
        let is_here = |at: Location| {
            location.is_some_and(|it| (it.line(), it.column()) == (at.line(), at.column()))
        };
        let fields = outline::fields(self.text);
        let field = fields
            .iter()
            .find(|it| is_here(it.value))
            .or_else(|| fields.iter().find(|it| is_here(it.key)));
        let path = field.map_or("", |field| &field.path);
        let subject = if path.is_empty() { "this".into() } else { format!("`{path}`") };

        let message = match error.original_error() {
            Error::SerdeUnknownField { field, .. } if field == "apiVersion" => {
                "this is a Kubernetes resource: use `kubectl apply`, after `matchyard convert` if it is Agones's".into()
            }
            Error::SerdeUnknownField { field, expected, .. } => {
                format!("unknown field `{field}`; {}", suggest(field, expected))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                format!("{subject} cannot be `{variant}`; {}", suggest(variant, expected))
            }
            Error::SerdeMissingField { field, .. } => {
                format!("the field `{field}` is missing here")
            }
            Error::Unexpected { expected, .. } => {
                format!("{subject} must be {}", shape(expected, path))
            }
            Error::UnknownAnchor { .. } => "no anchor has this name; put quotes around text that starts with `*`".into(),

Error::SerdeInvalidType { expected, .. } => format!("{subject} must be {expected}"),
            Error::Message { msg, .. } if msg.starts_with("must ") => format!("{subject} {msg}"),
            Error::Message { msg, .. } if !path.is_empty() => format!("{subject}: {msg}"),
            other => UserMessageFormatter.format_message(other).into_owned(),
        };
        self.show(location, &message)
    }

    fn show(&self, location: Option<Location>, message: &str) -> anyhow::Error {
        let message = printable(message);
        let Some(location) = location else {
            return anyhow!("{}: {message}{}", self.name, invisible_cause(self.text));
        };
        let (number, column) = (location.line(), location.column().max(1) as usize);
        let line = self.text.lines().nth(number.saturating_sub(1) as usize).unwrap_or_default();
        let skipped = (column - 1).saturating_sub(SHOWN_AROUND_THE_SPOT);
        let shown: String =
            printable(line).chars().skip(skipped).take(2 * SHOWN_AROUND_THE_SPOT).collect();
        let (margin, spot) = (number.to_string().len(), column - skipped);
        anyhow!(
            "{}:{number}:{column}: {message}{}\n {number} | {shown}\n {:margin$} | {:>spot$}",
            self.name,
            invisible_cause(line),
            "",
            "^"
        )
    }
}

fn is_too_large(error: &Error) -> bool {
    match error.original_error() {
        Error::Budget { breach, .. } => !matches!(breach, BudgetBreach::Depth { .. }),
        other => matches!(other, Error::AliasReplayLimitExceeded { .. }),
    }
}

/// What cannot be seen in the line that is shown.
fn invisible_cause(line: &str) -> &'static str {
    if line.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{feff}']) {
        " (the line has a non-breaking or invisible space; retype it)"
    } else if line.contains(['“', '”', '‘', '’']) {
        " (the line has typographic quotes; use plain ones)"
    } else if line.trim_start().starts_with("//") {
        " (a comment starts with #, not //)"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        " (the line is indented with a tab; use spaces)"
    } else {
        ""
    }
}

fn suggest(written: &str, known: &[&str]) -> String {
    if ["command", "workingDir", "user"].contains(&written) && known.contains(&"process") {
        return "it belongs under `process`".into();
    }
    if ["image", "cpus", "memory"].contains(&written) && known.contains(&"docker") {
        return "it belongs under `docker`".into();
    }
    let plain = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let likeness = |name: &&str| strsim::jaro_winkler(&plain(written), &plain(name));
    let closest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match closest.filter(|name| likeness(name) > 0.85) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

fn shape(expected: &str, path: &str) -> &'static str {
    match expected {
        _ if path.ends_with(".command") || path == "docker.entrypoint" => {
            "a list of words, such as [./server, --port, \"$(GAME_PORT)\"]; no shell is involved"
        }
        _ if path == "probe" => "a block, such as {type: http}",
        _ if path == "portRange" => "a block, such as {start: 7000, end: 7099}",
        _ if path.starts_with("ports") && !path.ends_with("name") => {
            "written as in [{name: game, protocol: udp}]"
        }
        _ if expected.contains("sequence") => "a list",
        _ if expected.contains("mapping") => "a block of `name: value` lines",
        _ => "a single value; put text in quotes if it has brackets or a colon",
    }
}
