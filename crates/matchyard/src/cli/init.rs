//! `matchyard init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::shell::{print_bytes, print_line};

const FLEET: &str = include_str!("init.yaml");

#[derive(clap::Args)]
pub(super) struct Options {
    /// The file to write; - is standard output
    #[arg(default_value = "fleet.yaml")]
    file: PathBuf,
}

pub(super) fn run(Options { file }: &Options) -> anyhow::Result<()> {
    if file == Path::new("-") {
        return print_bytes(FLEET.as_bytes());
    }
    let name = file.display();
    match File::create_new(file).and_then(|mut it| it.write_all(FLEET.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{name} exists, and is left as it is\nName another file: `matchyard init FILE`.")
        }
        written => written.with_context(|| format!("could not write {name}"))?,
    }
    print_line(format_args!(
        "wrote {name}, which runs the example server until you name your own. Try it:\n\n  matchyard serve -f {name}\n  matchyard allocate my-game    # in another terminal"
    ))
}
