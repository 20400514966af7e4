//! Where the store is, and `matchyard backup` and `restore`, which need no node.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use matchyard_store::{BackupCounts, Database, StoreLocation};

use crate::data_dir;
use crate::shell::variable;

#[derive(clap::Args)]
pub(super) struct Storage {
    /// Holds the store, the admin token and the servers' logs [default: the platform's convention]
    #[arg(long, env = "MATCHYARD_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A PostgreSQL database, which several nodes can share. Its password may be in PGPASSWORD
    /// [default: SQLite in the data directory]
    #[arg(long, env = "MATCHYARD_DATABASE", hide_env_values = true, value_name = "postgres://…")]
    database: Option<String>,
}

impl Storage {
    pub fn place(self) -> anyhow::Result<StoreLocation> {
        let directory = self.data_dir.or_else(data_dir::platform_default);
        let database =
            self.database.map(|url| Database::parse(&url, variable("PGPASSWORD").as_deref()));
        Ok(StoreLocation {
            directory: directory.context("this user has no home directory; pass --data-dir")?,
            database: database.transpose().map_err(anyhow::Error::msg)?,
        })
    }
}

#[derive(clap::Args)]
pub(super) struct Backup {
    /// The file to write, which only you can read; - is standard output
    file: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

pub(super) fn back_up(Backup { file, storage }: Backup) -> anyhow::Result<()> {
    let place = storage.place()?;
    let write = |output: &mut dyn Write| -> anyhow::Result<BackupCounts> {
        let mut output = BufWriter::new(output);
        let tally = place.back_up(&mut output)?;
        output.flush().context("could not write the backup").map(|()| tally)
    };
    let failed = || format!("could not write {}", file.display());
    let tally = if file == Path::new("-") {
        write(&mut io::stdout().lock())?
    } else if file.metadata().is_ok_and(|it| !it.is_file()) {
        // A pipe or a device must be written to, and not replaced.
        write(&mut File::options().write(true).open(&file).with_context(failed)?)?
    } else {
        anyhow::ensure!(may_be_replaced(&file), "{} exists, and is not a backup", file.display());
        // An earlier backup stands until this one is whole.
        let folder = file.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(failed)?;
        let tally = write(&mut draft)?;
        draft.as_file().sync_all().with_context(failed)?;
        draft.persist(&file).with_context(failed)?;
        tally
    };
    report("backed up", tally);
    Ok(())
}

/// So that a slip of the hand cannot put a backup over the store itself.
fn may_be_replaced(file: &Path) -> bool {
    let Ok(file) = File::open(file) else { return true };
    BufReader::new(file)
        .fill_buf()
        .is_ok_and(|start| start.is_empty() || start.starts_with(b"{\"matchyardBackup\""))
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// A file that `matchyard backup` wrote, from either kind of store; - is standard input
    file: PathBuf,
    /// Restore over a store that is there. Its nodes must be stopped
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    storage: Storage,
}

pub(super) fn restore(Restore { file, replace, storage }: Restore) -> anyhow::Result<()> {
    let mut place = storage.place()?;
    let mut input: Box<dyn BufRead> = if file == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        let opened =
            File::open(&file).with_context(|| format!("could not read {}", file.display()));
        Box::new(BufReader::new(opened?))
    };
    if place.database.is_none() {
        place.directory = data_dir::create(&place.directory)?;
    }
    report("restored", place.restore(&mut input, replace)?);
    Ok(())
}

/// On standard error, because the backup may be on standard output.
fn report(what: &str, BackupCounts { fleets, servers, sessions, tokens, history }: BackupCounts) {
    let _ = writeln!(
        io::stderr(),
        "{what}: fleets {fleets}, servers {servers}, sessions {sessions}, tokens {tokens}, entries of history {history}"
    );
}
