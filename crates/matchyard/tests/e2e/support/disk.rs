//! A data directory on a small disk of its own.

use std::path::PathBuf;
use std::process::Command;

use super::{Node, succeed};

/// The mount is this thread's own. Drop it before its node.
pub struct SmallDisk(PathBuf);

impl SmallDisk {
    pub fn under(node: &Node, mebibytes: u32) -> SmallDisk {
        nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNS).expect("a mount needs root");
        succeed(Command::new("mount").args(["--make-rprivate", "/"]));
        std::fs::create_dir(&node.data_dir).unwrap();
        let size = format!("size={mebibytes}m,mode=700");
        succeed(
            Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(&node.data_dir),
        );
        SmallDisk(node.data_dir.clone())
    }

    pub fn free_mebibytes(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.0).unwrap();
        (disk.f_bavail * disk.f_frsize) >> 20
    }

    /// With one file, at this path in the data directory.
    pub fn fill(&self, name: &str) -> PathBuf {
        let too_much = vec![b'x'; (self.free_mebibytes() as usize + 1) << 20];
        assert!(std::fs::write(self.0.join(name), too_much).is_err());
        self.0.join(name)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
