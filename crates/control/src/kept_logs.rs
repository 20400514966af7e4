//! What gone servers have left on the node's disk. The oldest goes first, to stay under the cap and
//! to leave room for the store.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use matchyard_core::model::Text;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;

use crate::backend::disk::is_short_of_room;
use crate::{Control, Error};

/// Others fill the disk too.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const SERVERS_AT_ONCE: usize = 1000;
pub(crate) const DROPPED: &str = "[matchyard: this server's output was dropped, to stay under \
                                  --max-kept-logs-mb or to keep room on the disk]\n";

pub struct KeptLogs {
    data_dir: PathBuf,
    /// Each has an entry for a server, named by its id: its output, or a directory in which that is
    /// `log` or `log.N`, and kept files are `file.N`.
    directories: Vec<PathBuf>,
    max_bytes: u64,
    tally: Mutex<Tally>,
    noted: Notify,
}

#[derive(Default)]
struct Tally {
    /// Perhaps gone, and not measured yet.
    noted: VecDeque<Text>,
    oldest_first: VecDeque<Text>,
    bytes: HashMap<Text, u64>,
    total_bytes: u64,
}

impl Tally {
    fn add(&mut self, server: Text, bytes: u64) {
        self.total_bytes += bytes;
        match self.bytes.insert(server.clone(), bytes) {
            Some(before) => self.total_bytes -= before,
            None => self.oldest_first.push_back(server),
        }
    }

    fn remove(&mut self, server: &str) {
        self.total_bytes -= self.bytes.remove(server).unwrap_or(0);
        while self.oldest_first.pop_front_if(|it| !self.bytes.contains_key(it)).is_some() {}
    }
}

impl KeptLogs {
    pub fn new(data_dir: &Path, directories: Vec<PathBuf>, max_bytes: u64) -> KeptLogs {
        let (tally, noted) = Default::default();
        KeptLogs { data_dir: data_dir.into(), directories, max_bytes, tally, noted }
    }

    /// A store cannot be opened on a full disk. Until it is, nobody knows which servers are gone, so
    /// this removes only output, and leaves what tells how a server ended.
    pub fn make_room_to_start(&self, is_in_use: impl Fn(&Path) -> bool) {
        let is_short = || is_short_of_room(&self.data_dir);
        let entries = is_short().then(|| self.entries_oldest_first()).into_iter().flatten();
        let is_output =
            |file: &&PathBuf| file.file_stem().is_some_and(|it| it == "log" || it == "file");
        for (server, entry) in entries.take_while(|_| is_short()).filter(|it| !is_in_use(&it.1)) {
            let output = files_in(&entry).iter().filter(is_output).cloned().collect::<Vec<_>>();
            if output.iter().chain([&entry]).filter(|it| fs::remove_file(it).is_ok()).count() > 0 {
                self.mark_dropped(&server);
            }
        }
    }

    pub(crate) fn note_gone(&self, server: Text) {
        self.tally().noted.push_back(server);
        self.noted.notify_one();
    }

    pub(crate) async fn was_dropped(&self, server: &str) -> bool {
        tokio::fs::try_exists(self.mark_of(server)).await.unwrap_or(false)
    }

    /// Its retention has ended.
    pub(crate) async fn forget(&self, server: &str) {
        self.tally().remove(server);
        let _ = tokio::fs::remove_file(self.mark_of(server)).await;
    }

    /// An empty file, which takes no room.
    fn mark_of(&self, server: &str) -> PathBuf {
        self.data_dir.join("dropped-logs").join(server)
    }

    fn mark_dropped(&self, server: &str) {
        let mark = self.mark_of(server);
        let _ = mark.parent().map(fs::create_dir_all);
        let _ = fs::write(mark, "");
    }

    fn entries_oldest_first(&self) -> Vec<(Text, PathBuf)> {
        let mut paths: Vec<_> = self.directories.iter().flat_map(|it| files_in(it)).collect();
        paths.sort_by_cached_key(|path| fs::metadata(path).and_then(|it| it.modified()).ok());
        paths.into_iter().filter_map(|it| Some((it.file_name()?.to_str()?.into(), it))).collect()
    }

    /// Where its entry may be.
    pub(crate) fn entries_of(&self, server: &str) -> Vec<PathBuf> {
        self.directories.iter().map(|directory| directory.join(server)).collect()
    }

    fn measure(&self, server: &str) -> u64 {
        let entries = self.entries_of(server).into_iter();
        let files = entries.flat_map(|entry| files_in(&entry).into_iter().chain([entry]));
        files.filter_map(|file| Some(fs::symlink_metadata(file).ok()?.blocks() * 512)).sum()
    }

    fn next_to_drop(&self) -> Option<Text> {
        let is_over = self.tally().total_bytes > self.max_bytes;
        let must_drop = is_over || is_short_of_room(&self.data_dir);
        self.tally().oldest_first.front().filter(|_| must_drop).cloned()
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn files_in(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect()
}

pub(crate) async fn run(control: Control) {
    let kept = &control.shared.kept_logs;
    for (server, _) in on_disk(&control, KeptLogs::entries_oldest_first).await.into_iter().rev() {
        kept.tally().noted.push_front(server);
    }
    loop {
        // While the store fails, what has been measured can still be dropped.
        let _ = measure_noted(&control).await;
        while let Some(server) = on_disk(&control, KeptLogs::next_to_drop).await {
            control.remove_files_of(&server).await;
            kept.tally().remove(&server);
            on_disk(&control, move |kept| kept.mark_dropped(&server)).await;
        }
        let _ = tokio::time::timeout(LOOK_EVERY, kept.noted.notified()).await;
    }
}

async fn measure_noted(control: &Control) -> Result<(), Error> {
    let kept = &control.shared.kept_logs;
    loop {
        let mut servers: Vec<_> =
            kept.tally().noted.iter().take(SERVERS_AT_ONCE).cloned().collect();
        let taken = servers.len();
        if taken == 0 {
            return Ok(());
        }
        let gone = control.read(move |reader| {
            servers.retain(|id| reader.state.servers_named(id).next().is_none());
            Ok(servers)
        });
        let gone = gone.await?;
        kept.tally().noted.drain(..taken);
        on_disk(control, |kept| {
            let sizes = gone.into_iter().map(|server| (kept.measure(&server), server));
            sizes.filter(|it| it.0 > 0).for_each(|(bytes, server)| kept.tally().add(server, bytes));
        })
        .await;
    }
}

async fn on_disk<T: Default + Send + 'static>(
    control: &Control,
    work: impl FnOnce(&KeptLogs) -> T + Send + 'static,
) -> T {
    let shared = control.shared.clone();
    spawn_blocking(move || work(&shared.kept_logs)).await.unwrap_or_default()
}
