//! In YAML, `null` may be a word that someone meant. In JSON it is a value that a program left out.

use matchyard_core::model::Invalid;
use serde_json::Value;

const MADE_OF_TEXT: [&str; 6] =
    ["env", "labels", "keepFiles", "process.command", "docker.command", "docker.entrypoint"];

/// The first null in a JSON file that would be read as text, with the index of its fleet.
pub(super) fn first_in(text: &str) -> Option<(usize, Invalid)> {
    let file: Value = serde_json::from_str(text).ok()?;
    let fleets = file.as_array().map_or(std::slice::from_ref(&file), Vec::as_slice);
    fleets.iter().enumerate().find_map(|(index, fleet)| {
        let field = MADE_OF_TEXT.iter().find_map(|field| {
            let name = match field.split('.').fold(fleet, |block, name| &block[name]) {
                Value::Object(block) => block.iter().find(|(_, it)| it.is_null())?.0.clone(),
                list => list.as_array()?.iter().position(Value::is_null)?.to_string(),
            };
            Some(format!("{field}.{name}"))
        })?;
        Some((index, Invalid::new(field, "is null; give it text, or leave it out")))
    })
}
