//! A PostgreSQL server of the test's own.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::node::Ports;
use super::*;

pub const DATABASE_PASSWORD: &str = "password-for-tests";

pub struct Postgres {
    server: Option<Background>,
    pub port: u16,
    pub ports: Ports,
    /// `-c` settings, for the next start.
    pub settings: Vec<String>,
    /// More variables, for the next start.
    pub env: Vec<(&'static str, std::ffi::OsString)>,
    folder: TempDir,
}

/// PostgreSQL and its poolers refuse to run as root.
fn unprivileged() -> Option<nix::unistd::User> {
    nix::unistd::User::from_name("nobody").unwrap().filter(|_| nix::unistd::geteuid().is_root())
}

/// Debian keeps the server's programs off `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let paths = versions.map(|version| version.unwrap().path().join("bin").join(name));
    paths.filter(|path| path.exists()).max().unwrap_or_else(|| name.into())
}

impl Postgres {
    /// It has the database `games`, which the role `matchyard` owns. That role is no superuser.
    pub fn started() -> Postgres {
        let (folder, ports) = (TempDir::new().unwrap(), Ports::claim());
        let mut postgres = Postgres {
            server: None,
            port: ports.first,
            ports,
            settings: Vec::new(),
            env: Vec::new(),
            folder,
        };
        postgres.give_away(postgres.folder.path());
        let mut init = postgres.command(program("initdb"));
        let made = init
            .args([
                "-D",
                "data",
                "-U",
                "root",
                "-E",
                "UTF8",
                "--no-sync",
                "--no-locale",
                "-A",
                "trust",
            ])
            .output();
        assert!(made.as_ref().is_ok_and(|it| it.status.success()), "initdb: {made:?}");
        postgres
            .write("data/pg_hba.conf", "host all root all trust\nhost all all all scram-sha-256\n");
        postgres.start();
        postgres.sql_in("postgres", &format!("CREATE ROLE matchyard LOGIN PASSWORD '{DATABASE_PASSWORD}'; CREATE DATABASE games OWNER matchyard"));
        postgres
    }

    /// Runs as the server's user, in its folder.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        unprivileged()
            .iter()
            .for_each(|user| _ = command.uid(user.uid.as_raw()).gid(user.gid.as_raw()));
        command.current_dir(self.folder.path());
        command
    }

    fn give_away(&self, path: &Path) {
        std::os::unix::fs::chown(path, unprivileged().map(|user| user.uid.as_raw()), None).unwrap();
    }

    /// A file that only the server can read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        self.give_away(&path);
    }

    pub fn start(&mut self) {
        let mut command = self.command(program("postgres"));
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        command.envs(self.env.clone());
        self.server = Some(Background::start(
            command.stderr(File::create(self.folder.path().join("log")).unwrap()),
        ));
        wait_until("PostgreSQL", || self.try_sql("postgres", "SELECT").is_ok());
    }

    /// As `pg_ctl stop --mode immediate`: no checkpoint, and recovery at the next start.
    pub fn crash(&mut self) {
        self.server.take().iter_mut().for_each(|server| _ = server.end(Signal::QUIT));
    }

    pub fn url(&self) -> String {
        Postgres::url_at(self.port)
    }

    /// For something that stands in front of it.
    pub fn url_at(port: u16) -> String {
        format!("postgres://matchyard:{DATABASE_PASSWORD}@127.0.0.1:{port}/games")
    }

    /// As the superuser. Returns the rows, without decoration.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.sql_in("games", sql)
    }

    #[track_caller]
    pub fn sql_in(&self, database: &str, sql: &str) -> String {
        self.try_sql(database, sql).unwrap()
    }

    /// Nothing that is changed or deleted meanwhile can be cleaned up.
    pub fn hold_snapshot(&self) -> Background {
        let sql = "SET client_connection_check_interval = 10; SELECT pg_sleep(3600)";
        let holder = Background::start(self.psql("games").args(["-c", sql]));
        let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        wait_until("the snapshot", || self.sql(sleepers) == "1");
        holder
    }

    fn psql(&self, database: &str) -> Command {
        let mut psql = Command::new(program("psql"));
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-U", "root"]);
        psql.args(["-p", &self.port.to_string(), database]);
        psql
    }

    fn try_sql(&self, database: &str, sql: &str) -> Result<String, String> {
        let script = self.folder.path().join("script.sql");
        fs::write(&script, sql).unwrap();
        let output = self.psql(database).arg("-f").arg(script).output().unwrap();
        let said = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(said(&output.stdout)) } else { Err(said(&output.stderr)) }
    }

    /// A node of this name on this database. It is not started yet.
    pub fn node(&self, name: &str) -> Node {
        Node::on_database(name, &self.url())
    }

    /// They start at the same moment.
    pub fn nodes<const N: usize>(&self, names: [&str; N]) -> [Node; N] {
        let mut nodes = names.map(|name| self.node(name));
        std::thread::scope(|scope| {
            nodes.iter_mut().for_each(|node| _ = scope.spawn(|| node.start()))
        });
        nodes
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
