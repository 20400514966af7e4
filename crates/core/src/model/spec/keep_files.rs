//! Which of a server's files outlast it.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use crate::model::Invalid;

const MAX_PATTERNS: usize = 32;
const MAX_PATTERN_BYTES: usize = 256;

/// A fleet's `keepFiles`.
pub struct FilePatterns(Vec<Pattern>);

impl FilePatterns {
    pub fn new(written: &[String]) -> Result<FilePatterns, Invalid> {
        let many = format!("has more than {MAX_PATTERNS} patterns");
        Invalid::unless(written.len() <= MAX_PATTERNS, "keepFiles", &many)?;
        let read = |(index, text): (usize, &String)| {
            read_pattern(text)
                .map_err(|problem| Invalid::new(format!("keepFiles.{index}"), problem))
        };
        written.iter().enumerate().map(read).collect::<Result<_, _>>().map(FilePatterns)
    }

    /// `path` is from `HOME`. A folder that matches is kept whole.
    pub fn keeps(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut names = path.ancestors().map(Path::to_string_lossy).filter(|it| !it.is_empty());
        names.any(|name| self.0.iter().any(|it| it.matches_with(&name, options)))
    }

    /// The entries of `HOME` under which every match is; `None` if it could be any.
    pub fn roots(&self) -> Option<Vec<&str>> {
        let firsts = self.0.iter().map(|it| it.as_str().split('/').next().unwrap_or_default());
        let mut roots = Vec::from_iter(firsts);
        roots.sort_unstable();
        roots.dedup();
        roots.iter().all(|it| Pattern::escape(it) == *it).then_some(roots)
    }
}

fn read_pattern(text: &str) -> Result<Pattern, String> {
    let within = ["$(HOME)/", "~/"].iter().find_map(|home| text.strip_prefix(home)).unwrap_or(text);
    let parts = Vec::from_iter(within.split('/').filter(|it| !["", "."].contains(it)));
    if within.starts_with('/') || parts.is_empty() || parts.contains(&"..") {
        return Err("must be a path under HOME, such as crash/* or \"*.replay\"".into());
    }
    if within.contains(['\\', '$']) || within.contains(char::is_control) {
        return Err("must part its folders with `/`, and cannot have variables".into());
    }
    if text.len() > MAX_PATTERN_BYTES {
        return Err(format!("is longer than {MAX_PATTERN_BYTES} bytes"));
    }
    Pattern::new(&parts.join("/")).map_err(|error| format!("is not a pattern: {}", error.msg))
}

#[test]
fn a_star_stays_in_its_folder_and_a_matching_folder_is_kept_whole() {
    let patterns =
        |texts: &[&str]| FilePatterns::new(&Vec::from_iter(texts.iter().map(|it| it.to_string())));
    let kept = patterns(&["./crash/*", "*.replay", "~/logs/", "**/core"]).unwrap();
    for path in ["crash/a", "crash/id/a.dmp", "a.replay", ".replay", "logs/a", "core", "a/b/core"] {
        assert!(kept.keeps(path.as_ref()), "{path}");
    }
    for path in ["crash", "old/a.replay", "logs.txt", "score"] {
        assert!(!kept.keeps(path.as_ref()), "{path}");
    }
    assert_eq!(kept.roots(), None);
    assert_eq!(patterns(&["b/*", "a", "b/c"]).unwrap().roots(), Some(vec!["a", "b"]));
    for bad in ["", ".", "/etc/*", "../x", "a/../../x", "a\\b", "$(MAP)/*", "[a", "a**"] {
        assert_eq!(patterns(&["a", bad]).err().unwrap().field, "keepFiles.1", "{bad}");
    }
}
