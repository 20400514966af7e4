//! `matchyard apply`.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use matchyard_core::command::Preview;
use matchyard_core::model::{Applied, ConditionKind, Seconds, Text};
use matchyard_view::FleetView;

use super::connection::{Connection, Outage};
use super::output::word;
use super::rows;
use crate::shell::{positive_seconds, print_line, printable};
use crate::{Client, fleet_file};

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(super) struct Options {
    /// A fleet file, or - for standard input; may be repeated
    #[arg(short, long = "file", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Say what would start, drain and stop, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until the ready up-to-date servers satisfy the rules, and fail if the build does
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long; the rollout goes on [default: never]
    #[arg(long, value_name = "SECONDS", requires = "wait", value_parser = positive_seconds)]
    timeout: Option<Seconds>,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    let fleets = fleet_file::read_all(&options.files)?;
    let client = options.connection.client()?;
    if options.dry_run {
        client.preview(fleets).await?.iter().try_for_each(print_preview)?;
        return print_line("dry run: nothing was changed");
    }
    let applied = client.apply(fleets).await?;
    applied
        .iter()
        .try_for_each(|it| print_line(format_args!("fleet {} {}", it.name, word(it.outcome))))?;
    if options.wait {
        let limit = options.timeout.map_or(Duration::MAX, Seconds::duration);
        let waited = tokio::time::timeout(limit, wait(&client, applied)).await;
        waited
            .ok()
            .context("the fleets were not ready within --timeout; the rollout goes on\n`matchyard get fleets` says what holds them back.")??;
    }
    Ok(())
}

fn print_preview(preview: &Preview) -> anyhow::Result<()> {
    let Preview { name, outcome, start, drain, stop } = preview;
    let counts = format!("start {start}, drain {}, stop {}", drain.len(), stop.len());
    print_line(format_args!("fleet {name} would be {}: {counts}", word(outcome)))?;
    let each = |verb, servers: &[Text]| {
        servers.iter().try_for_each(|id| print_line(format_args!("  {verb} {id}")))
    };
    each("drain", drain)?;
    each("stop", stop)
}

/// One fleet's progress: a bar on a terminal, and otherwise a line whenever it changes.
struct Watch {
    bar: Option<ProgressBar>,
    last_shown: String,
    /// Failures from before this command do not count: the cause may have been mended since.
    old_failures: Option<u32>,
    was_crashing: Option<bool>,
}

async fn wait(client: &Client, applied: Vec<Applied>) -> anyhow::Result<()> {
    let bars = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
    let style = ProgressStyle::with_template("[{bar:12}] {msg}")?.progress_chars("=> ");
    let use_bars = std::io::stdout().is_terminal() && !bars.is_hidden();
    let watch = |fleet: Applied| {
        let bar = use_bars.then(|| bars.add(ProgressBar::new(1).with_style(style.clone())));
        (
            fleet.name,
            Watch { bar, last_shown: String::new(), old_failures: None, was_crashing: None },
        )
    };
    let mut watches: BTreeMap<_, _> = applied.into_iter().map(watch).collect();

    let mut outage = Outage::default();
    loop {
        if let Some(fleets) =
            outage.bear(client.list::<FleetView>("fleets", &[], usize::MAX).await)?
        {
            let mut all_satisfied = true;
            for (name, watch) in &mut watches {
                let fleet = fleets.iter().find(|fleet| fleet.name == *name);
                all_satisfied &=
                    watch.update(fleet.with_context(|| format!("fleet {name} was deleted"))?)?;
            }
            if all_satisfied {
                return Ok(());
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

impl Watch {
    /// Returns whether the fleet is satisfied.
    fn update(&mut self, fleet: &FleetView) -> anyhow::Result<bool> {
        let (name, conditions) = (&fleet.name, printable(&rows::conditions(fleet)));
        let (ready, desired) = (fleet.updated_ready_replicas, fleet.desired_replicas);
        let mut line = format!(
            "fleet {name}: {ready} of {desired} up to date and ready, {} starting, {} draining",
            fleet.starting_replicas, fleet.draining_replicas
        );
        if !conditions.is_empty() {
            line = format!("{line} ({conditions})");
        }
        match &self.bar {
            Some(bar) => {
                bar.set_length(desired.into());
                bar.set_position(ready.into());
                bar.set_message(line);
            }
            None if line != self.last_shown => {
                print_line(&line)?;
                self.last_shown = line;
            }
            None => {}
        }
        let old_failures = self.old_failures.get_or_insert(fleet.launch_failures);
        *old_failures = fleet.launch_failures.min(*old_failures);
        let launches_fail = fleet.failing && fleet.launch_failures > *old_failures;
        // Servers that start but are never of use count as no failed launch.
        let is_crashing = fleet.conditions.iter().any(|it| it.kind == ConditionKind::Crashing);
        let is_new = !*self.was_crashing.get_or_insert(is_crashing);
        let is_useless = is_crashing && is_new && fleet.launch_failures == 0;
        if !fleet.satisfied && (launches_fail || is_useless) {
            bail!(
                "fleet {name} cannot start servers: {conditions}\n\
                 `matchyard describe fleet {name}` names the servers, and `matchyard logs SERVER` shows their output."
            );
        }
        Ok(fleet.satisfied)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::abandon);
    }
}
