//! What commands print.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::shell::{print_line, printable};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

pub(super) fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print_line(serde_json::to_string_pretty(value)?)
}

pub(super) fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    print_line(table(&header, rows.into_iter().map(Vec::from)))
}

pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// On standard error, which may be closed too.
pub(super) fn remark(text: impl Display) {
    let lines: Vec<_> = text.to_string().lines().map(printable).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub(super) fn address(host: Option<&str>, port: Option<u16>) -> String {
    or_dash(
        host.zip(port)
            .map(|(host, port)| format!("{}:{port}", matchyard_core::model::text::url_host(host))),
    )
}

/// A value as JSON spells it, without the quotes.
pub(super) fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|it| it.as_str().map(String::from))
        .unwrap_or_default()
}
