//! One set of scenarios that every worker with tools passes: the real `crew`, the real agent and a scripted model.
//!
//! A subject is a file in `subjects/`. The scenarios come in four groups, each of which shares one world and as few
//! starts of the agent as it can, because starting one is most of what a test costs.

#![cfg(test)]

mod antigravity;
mod scenarios;
mod stage;
mod subject;
mod subjects;
mod workbuddy;

/// Makes the tests for one subject.
macro_rules! conforms {
    ($subject:ty) => {
        $crate::conforms!($subject: conversation, access, dependency, errors);
    };
    ($subject:ty: $($group:ident),+) => {$(
        #[test]
        fn $group() {
            crew_testkit::sealed(|world| {
                $crate::scenarios::$group::play(&$crate::stage::Stage::<$subject>::set(world));
            });
        }
    )+};
}
pub(crate) use conforms;

/// Makes the sandbox tests for one subject. `$prepare` runs first, and its value lives until the test ends.
macro_rules! is_isolated {
    ($subject:ty $(, $prepare:path)?) => {
        fn check_isolation(world: &crew_testkit::World) {
            let stage = $crate::stage::Stage::<$subject>::set(world);
            $crate::scenarios::isolation::create_project(world);
            $(let _server = $prepare(&stage);)?
            $crate::scenarios::isolation::run(&stage);
        }

        #[test]
        fn is_isolated_as_root() {
            crew_testkit::sealed(check_isolation);
        }

        #[test]
        fn is_isolated_as_an_ordinary_user() {
            crew_testkit::sealed_as_user(check_isolation);
        }
    };
}
pub(crate) use is_isolated;
