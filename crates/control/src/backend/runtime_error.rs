//! What a container runtime says of a program that it could not start.

/// The runtime quotes the program's path, into which a secret may have been expanded. This keeps
/// the cause alone.
pub fn without_program_path(message: &str) -> String {
    let Some((before, quoted)) = message.split_once("exec: \"") else { return message.into() };
    let mut parts = quoted.lines().next().unwrap_or_default().rsplit(": ");
    let cause = parts.find(|it| *it != "unknown").unwrap_or_default();
    format!("{before}its program cannot be run: {cause}")
}

#[test]
fn the_cause_is_kept_and_the_path_is_not() {
    for (said, shown) in [
        (
            r#"runc create failed: exec: "/key/x": stat /key/x: no such file or directory: unknown"#,
            "runc create failed: its program cannot be run: no such file or directory",
        ),
        (
            r#"exec: "key": executable file not found in $PATH"#,
            "its program cannot be run: executable file not found in $PATH",
        ),
        ("no space left", "no space left"),
    ] {
        assert_eq!(without_program_path(said), shown);
    }
}
