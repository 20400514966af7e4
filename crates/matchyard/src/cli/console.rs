//! `matchyard console`.

use std::time::Duration;

use tokio::sync::mpsc;

use super::connection::Connection;
use super::output::remark;
use crate::shell::{print_bytes, print_line};

/// For the answer to the last line. A quiet log is looked at once a second.
const LINGER: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct Options {
    /// A server's id
    server: String,
    /// What to type. Without it, each line of standard input is typed, and new output is shown
    line: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(Options { server, line, connection }: Options) -> anyhow::Result<()> {
    let client = connection.client()?;
    if !line.is_empty() {
        client.type_line(&server, &line.join(" ")).await?;
        return print_line(format_args!("typed; `matchyard logs {server}` shows any answer"));
    }
    let query = [("serverId", &*server), ("follow", "true"), ("fromNow", "true")];
    let mut output = client.download(&["v1", "logs"], &query).await?;
    remark(format_args!("attached to {server}; Ctrl-D or Ctrl-C leaves it running"));
    let show = async {
        while let Some(chunk) = output.next().await? {
            print_bytes(chunk.as_ref())?;
        }
        remark(format_args!("server {server} has gone"));
        Ok(())
    };
    // A thread of its own, because the runtime would wait for a read that never ends.
    let (sender, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lines().try_for_each(|line| sender.blocking_send(line))
    });
    let type_lines = async {
        while let Some(line) = lines.recv().await {
            client.type_line(&server, &line?).await?;
        }
        tokio::time::sleep(LINGER).await;
        Ok(())
    };
    tokio::select! {
        ended = show => ended,
        left = type_lines => left,
    }
}
