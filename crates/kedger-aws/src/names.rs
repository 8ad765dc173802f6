//! The names of a cluster's resources. They are kOps', which users' dashboards and policies rely on.

use kedger_spec::{Role, ssh_key_id};

const LONGEST_BALANCER: usize = 32;
const LONGEST_ROLE: usize = 64;
const LONGEST_TEMPLATE: usize = 128;
const LONGEST_OTHER: usize = 255;
const HASH_LENGTH: usize = 6;

/// The names within one cluster.
#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a str);

impl Names<'_> {
    /// `PREFIX.CLUSTER`, the form of most.
    pub fn dotted(self, prefix: &str) -> String {
        within(format!("{prefix}.{}", self.0), LONGEST_OTHER)
    }

    /// Of an IAM role, and of its instance profile.
    pub fn role(self, role: Role) -> String {
        let prefix = match role {
            Role::ControlPlane => "masters",
            Role::Node => "nodes",
            Role::Bastion => "bastions",
        };
        within(format!("{prefix}.{}", self.0), LONGEST_ROLE)
    }

    pub fn scaling_group(self, group: &str, role: Role) -> String {
        if role == Role::ControlPlane { self.dotted(&format!("{group}.masters")) } else { self.dotted(group) }
    }

    pub fn template(self, group: &str, role: Role) -> String {
        within(self.scaling_group(group, role), LONGEST_TEMPLATE)
    }

    /// Of a load balancer or a target group, which can have no dots.
    pub fn dashed(self, prefix: &str) -> String {
        let dashed = format!("{prefix}-{}", self.0.replace('.', "-"));
        // Without its dots, a-b.c is a.b-c.
        let distinct = if self.0.contains('-') { format!("{prefix}-{}", self.0) } else { dashed.clone() };
        ending_in_hash(&dashed, &distinct, LONGEST_BALANCER)
    }

    /// Of the lifecycle hook that holds a terminating machine back. It can have no dots.
    pub fn hook(group: &str) -> String {
        format!("{}-NTHLifecycleHook", group.replace('.', "-"))
    }

    pub fn key_pair(self, key: &[u8]) -> String {
        within(format!("kubernetes.{}-{}", self.0, ssh_key_id(key)), LONGEST_OTHER)
    }
}

fn within(name: String, longest: usize) -> String {
    if name.len() <= longest { name } else { ending_in_hash(&name, &name, longest) }
}

/// As much of `name` as fits before the first 30 bits of the FNV-1a hash of `hashed`, in base 32.
fn ending_in_hash(name: &str, hashed: &str, longest: usize) -> String {
    let hash = hashed.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let digits = (0..HASH_LENGTH).filter_map(|place| char::from_digit((hash >> (27 - 5 * place)) & 31, 32));
    name.chars().take(longest - HASH_LENGTH - 1).chain(['-']).chain(digits).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_is_the_one_that_kops_gives() {
        assert_eq!(Names("complex.example.com").dashed("api"), "api-complex-example-com-vd3t5n");
        assert_eq!(Names("a.b").scaling_group("one", Role::ControlPlane), "one.masters.a.b");
    }

    #[test]
    fn dots_and_hyphens_make_different_names() {
        let names = ["a-b.c", "a.b-c", "a.b.c"].map(|cluster| Names(cluster).dashed("api"));
        assert!(names[0] != names[1] && names[1] != names[2] && names[0] != names[2], "{names:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn long_similar_names_fit_and_differ(start in "[a-z][a-z.-]{130,200}", ends in ("[a-m]{1,4}", "[n-z]{1,4}")) {
            let all = |end: &str| {
                let cluster = format!("{start}{end}");
                let names = Names(&cluster);
                [(names.dashed("api"), 32), (names.role(Role::Node), 64), (names.template("a", Role::Node), 128)]
            };
            for ((one, longest), (other, _)) in all(&ends.0).into_iter().zip(all(&ends.1)) {
                prop_assert!(one != other && one.len() <= longest && !one.ends_with('-'), "{one}");
            }
        }
    }
}
