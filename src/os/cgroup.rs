//! The limit that control groups put on this process's memory, as Slurm, systemd and containers set it.

use std::path::Path;

use super::native::platform;

pub(super) fn memory_limit_bytes() -> Option<u64> {
    let [groups, mounts] = ["self/cgroup", "self/mountinfo"].map(|file| platform().read_statistics(file));
    least_limit(&groups?, &mounts?)
}

/// Of the process's own group and all above it, by the texts of /proc/self/cgroup and /proc/self/mountinfo.
fn least_limit(groups: &str, mounts: &str) -> Option<u64> {
    mounts.lines().filter_map(|mount| limit_under(mount, groups)).min()
}

fn limit_under(mount: &str, groups: &str) -> Option<u64> {
    let (place, kind) = mount.split_once(" - ")?;
    // Version 2 has one tree, whose line names no controller.
    let (controller, file) = match kind.split(' ').next()? {
        "cgroup2" => ("", "memory.max"),
        "cgroup" => ("memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|it| it == controller).then_some(group)
    })?;
    // A container mounts only its own part of the tree.
    let mut paths = place.split(' ').skip(3).map(Path::new);
    let (root, mount_point) = (paths.next()?, paths.next()?);
    let limit_of =
        |group: &Path| std::fs::read_to_string(mount_point.join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group).strip_prefix(root).ok()?.ancestors().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a tree of this kind mounted from `root`, whose groups from the top down have these limits.
    fn limit(groups: &str, kind: &str, root: &str, file: &str, limits: [&str; 3]) -> Option<u64> {
        let tree = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(tree.path().join("job/step")).unwrap();
        for (group, limit) in ["", "job", "job/step"].into_iter().zip(limits) {
            std::fs::write(tree.path().join(group).join(file), format!("{limit}\n")).unwrap();
        }
        let mount = format!("40 36 0:36 {root} {} rw shared:9 - {kind} cgroup rw", tree.path().display());
        least_limit(groups, &format!("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mount}\n"))
    }

    #[test]
    fn the_limit_is_the_least_of_the_own_group_and_those_above_it() {
        let of = |group: &str, limits| limit(&format!("0::{group}\n"), "cgroup2", "/", "memory.max", limits);
        assert_eq!(of("/job/step", ["max", "2000", "max"]), Some(2000));
        assert_eq!(of("/job/step", ["3000", "2000", "1000"]), Some(1000));
        assert_eq!(of("/job", ["3000", "max", "1000"]), Some(3000));
        assert_eq!(of("/", ["3000", "2000", "1000"]), Some(3000));
        assert_eq!(of("/job/step", ["max"; 3]), None);
    }

    #[test]
    fn version_1_goes_by_the_memory_controllers_group_also_in_a_container() {
        let (file, limits) = ("memory.limit_in_bytes", ["9223372036854771712", "2000", "1000"]);
        assert_eq!(limit("5:cpu:/job/step\n4:memory:/job\n0::/\n", "cgroup", "/", file, limits), Some(2000));
        assert_eq!(
            limit("4:cpu,memory:/docker/7/job/step\n", "cgroup", "/docker/7", file, limits),
            Some(1000)
        );
    }
}
