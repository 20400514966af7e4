//! A wall clock that a test can step, for the programs that it starts.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

pub struct FakeClock(TempDir);

impl FakeClock {
    /// An offset is written as `+2h` or `-7m`.
    pub fn at(offset: &str) -> FakeClock {
        let clock = FakeClock(TempDir::new().unwrap());
        // PostgreSQL runs as another user.
        fs::set_permissions(clock.0.path(), fs::Permissions::from_mode(0o755)).unwrap();
        clock.set(offset);
        clock
    }

    pub fn set(&self, offset: &str) {
        fs::write(self.0.path().join("next"), offset).unwrap();
        fs::rename(self.0.path().join("next"), self.0.path().join("offset")).unwrap();
    }

    pub fn env(&self) -> [(&'static str, OsString); 5] {
        let library =
            format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(fs::exists(&library).unwrap(), "install faketime");
        [
            ("LD_PRELOAD", library.into()),
            ("FAKETIME_TIMESTAMP_FILE", self.0.path().join("offset").into()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("FAKETIME_DISABLE_SHM", "1".into()),
        ]
    }
}
