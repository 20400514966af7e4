//! Copies what `keepFiles` names out of a container that has ended. The engine sends folders as tar
//! archives, in which a link is only an entry.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::query_parameters::DownloadFromContainerOptions;
use futures_util::{StreamExt, TryStreamExt};
use matchyard_control::backend::FileKeeper;
use tokio::time::{Instant, sleep_until};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::container::Container;
use crate::engine::answer_in;

/// For all of it. The server holds its ports meanwhile.
const PATIENCE: Duration = Duration::from_secs(300);
const LARGEST_PASSWD: u64 = 1024 * 1024;

struct Source {
    client: Arc<Docker>,
    container: Container,
    until: Instant,
}

/// Blocks.
pub(crate) fn keep_files(
    client: Arc<Docker>,
    container: Container,
    mut keeper: FileKeeper,
) -> io::Result<()> {
    let source = Source { client, container, until: Instant::now() + PATIENCE };
    let home = source.home();
    // A game may be installed in its home, so no more is fetched than could match.
    let roots =
        Vec::from_iter(keeper.patterns.roots().unwrap_or(vec!["."]).into_iter().map(String::from));
    for root in roots {
        let copied =
            source.each_entry(&format!("{}/{root}", home.trim_end_matches('/')), |path, entry| {
                match entry.header().entry_type() {
                    kind if kind.is_dir() || !keeper.patterns.keeps(path) => {}
                    kind if kind.is_file() => keeper.keep(path, entry.size(), entry),
                    _ => keeper.skip_link(path),
                }
            });
        if let Some(error) = copied.err().filter(|it| it.kind() != io::ErrorKind::NotFound) {
            keeper.skip(root.as_ref(), error);
        }
    }
    keeper.finish()
}

impl Source {
    /// As the runtime finds it: in the environment, or else in the user's entry, or else the root.
    fn home(&self) -> String {
        let config = self.container.config();
        let mut variables = config.env.iter().flatten();
        if let Some(home) = variables.find_map(|it| it.strip_prefix("HOME=")) {
            return home.into();
        }
        let user =
            config.user.as_deref().and_then(|it| it.split(':').next()).filter(|it| !it.is_empty());
        let mut passwd = String::new();
        let _ = self.each_entry("/etc/passwd", |_, file| {
            _ = file.take(LARGEST_PASSWD).read_to_string(&mut passwd)
        });
        let home = passwd.lines().find_map(|line| match Vec::from_iter(line.split(':'))[..] {
            [name, _, uid, _, _, home, ..] if [name, uid].contains(&user.unwrap_or("0")) => {
                Some(home)
            }
            _ => None,
        });
        home.unwrap_or("/").into()
    }

    /// Each path is from the folder that holds `path`.
    fn each_entry(
        &self,
        path: &str,
        mut take: impl FnMut(&Path, tar::Entry<'_, &mut dyn Read>),
    ) -> io::Result<()> {
        let options = DownloadFromContainerOptions { path: path.into() };
        let parts = self.client.download_from_container(self.container.id(), Some(options));
        let parts = parts.map_err(|error| match answer_in(&error) {
            Some((404, _)) => io::ErrorKind::NotFound.into(),
            _ => io::Error::other(error),
        });
        let mut bytes = SyncIoBridge::new(StreamReader::new(Box::pin(
            parts.take_until(sleep_until(self.until)),
        )));
        for entry in tar::Archive::new(&mut bytes as &mut dyn Read).entries()? {
            let entry = entry?;
            let path: PathBuf = entry
                .path()?
                .components()
                .filter(|it| matches!(it, Component::Normal(_)))
                .collect();
            take(&path, entry);
        }
        if Instant::now() < self.until { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
    }
}
