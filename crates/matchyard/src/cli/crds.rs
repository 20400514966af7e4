//! `matchyard crds`.

use matchyard_kubernetes::ApiGroup;

use crate::shell::print_bytes;

#[derive(clap::Args)]
#[group(id = "api-group")]
pub(super) struct Options {
    /// The API group of the GSDeployment and GameServer resources
    #[arg(
        long,
        env = "MATCHYARD_API_GROUP",
        value_name = "GROUP",
        default_value = "matchyard.dev"
    )]
    pub api_group: ApiGroup,
}

pub(super) fn run(options: &Options) -> anyhow::Result<()> {
    let documents =
        serde_saphyr::to_string_multiple(&matchyard_kubernetes::crds(&options.api_group))?;
    print_bytes(documents.as_bytes())
}
