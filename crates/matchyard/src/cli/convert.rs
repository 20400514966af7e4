//! `matchyard convert`.

use std::io;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use matchyard_agones::convert::{Converted, convert};

use crate::fleet_file;
use crate::shell::{print_bytes, printable};

#[derive(clap::Args)]
pub(super) struct Options {
    /// YAML or JSON with Fleets and their FleetAutoscalers, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    group: super::crds::Options,
}

pub(super) fn run(options: &Options) -> anyhow::Result<()> {
    let mut documents = Vec::new();
    for path in &options.files {
        let name = path.display();
        let (bytes, _) =
            fleet_file::read(path).with_context(|| format!("could not read {name}"))?;
        let text =
            matchyard_api::decode_text(&bytes).map_err(|problem| anyhow!("{name} {problem}"))?;
        let parsed: Result<Vec<serde_json::Value>, _> = serde_saphyr::from_multiple_with_options(
            &text.replace("\r\n", "\n").replace('\r', "\n"),
            fleet_file::limits(),
        );
        documents.extend(parsed.with_context(|| format!("{name} is not YAML or JSON"))?);
    }
    let Converted { deployments, notes } = convert(documents, options.group.api_group.as_str())
        .map_err(|problem| anyhow!("the input cannot be converted: {}", printable(&problem)))?;
    print_bytes(serde_saphyr::to_string_multiple(&deployments)?.as_bytes())?;
    notes.iter().for_each(|note| _ = writeln!(io::stderr(), "{}", printable(note)));
    Ok(())
}
