//! Runs generated programs patched and unpatched, and compares all that they can observe.

mod assembler;
mod machine;
mod program;

use std::collections::HashMap;
use std::mem::discriminant;

use fntrace_patcher::{
    Body, BodyKind, Module, Patches, Placement, PlanOptions, Request, SWITCH_OFF, Section, Survey,
    Syscall, Technique,
};

use machine::{Machine, State};
use program::{GETPID, GETPPID, Program};

const IMPORT: Request = Request::Import {
    slot: machine::SLOT,
};

/// Both hooks for a `syscall`.
fn both_hooks(address: u64) -> [Request; 2] {
    [
        Request::BeforeSyscall { address },
        Request::AfterSyscall { address },
    ]
}

fn assert_sorted_and_apart(patches: &Patches) {
    for pair in patches.edits.windows(2) {
        assert!(
            pair[0].address + pair[0].bytes().len() as u64 <= pair[1].address,
            "{pair:x?}"
        );
    }
}

#[test]
fn patched_programs_behave_alike_and_every_call_is_counted_once() {
    let mut machine = Machine::new();
    let mut techniques = HashMap::new();
    let (mut syscalls, mut hooked_syscalls) = (0, 0);
    for seed in 0..10_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let program = Program::generate(&mut rng);
        let (plain, counting) = (program.assemble(false), program.assemble(true));
        let mut requests: Vec<(Request, Option<usize>)> = (0..program.functions())
            .filter(|_| seed % 2 == 0 || rng.bool())
            .map(|number| (number, plain.entries[number]))
            .map(|(number, entry)| (Request::Function { entry }, Some(number)))
            .collect();
        requests.push((IMPORT, Some(machine::IMPORT_COUNTER)));
        let silence = |&call| (Request::Silence { call }, None);
        requests.extend(plain.idle_calls.iter().map(silence));
        let first_syscall_request = requests.len();
        let hooks = plain.syscalls.iter().copied().flat_map(both_hooks);
        requests.extend(hooks.map(|request| (request, None)));
        let (requests, mut counters): (Vec<_>, Vec<_>) = requests.into_iter().unzip();

        let options = PlanOptions {
            page_size: None,
            has_switches: seed % 3 == 0,
        };
        let survey = Survey::new(plain.module());
        for Syscall { address, numbers } in survey.syscalls() {
            let is_made = |&number: &u32| [GETPID, GETPPID].map(u32::from).contains(&number);
            assert!(plain.syscalls.contains(&address), "seed {seed}");
            assert!(numbers.iter().flatten().all(is_made), "seed {seed}");
        }
        let plan = survey.plan_with(options, &requests);
        let (for_others, for_syscalls) = plan.outcomes().split_at(first_syscall_request);
        let alone = survey.plan_with(options, &requests[..first_syscall_request]);
        assert_eq!(for_others, alone.outcomes(), "seed {seed}");
        let cookie = |request: usize| counters[request].unwrap() as u32;
        let mut patches = plan.emit(machine.placement(), cookie).unwrap();
        let outcomes = plan.outcomes().iter().zip(&counters);
        let hooked = outcomes.filter(|(outcome, counter)| outcome.is_ok() && counter.is_some());
        let switches = if options.has_switches {
            hooked.count()
        } else {
            0
        };
        assert_eq!(plan.switches().count(), switches);
        for (request, offset) in plan.switches().filter(|_| rng.bool()) {
            patches.stubs[offset as usize] = SWITCH_OFF;
            counters[request] = None;
        }
        assert_sorted_and_apart(&patches);

        let start = State::random(&mut rng);
        let expected = machine.run(&plain, None, &start);
        let expected_counts = machine.run(&counting, None, &start).counts;
        let found = machine.run(&plain, Some(&patches), &start);
        assert_eq!(found.state, expected.state, "seed {seed}");
        assert_eq!(found.counts[machine::IDLE_COUNTER], 0, "seed {seed}");
        let mut hooked_counts = [0; machine::COUNTERS];
        for (outcome, counter) in plan.outcomes().iter().zip(counters) {
            if let Ok(technique) = outcome {
                assert!(
                    !matches!(technique, Technique::Import { missed: 1.., .. }),
                    "seed {seed}"
                );
                *techniques.entry(discriminant(technique)).or_insert(0) += 1;
                if let Some(counter) = counter {
                    hooked_counts[counter] = expected_counts[counter];
                }
            }
        }
        for (number, outcomes) in for_syscalls.chunks(2).enumerate() {
            let end = machine.base() + plain.syscalls[number] + 2;
            let calls = expected_counts[machine::FIRST_SYSCALL_COUNTER + number];
            for (outcome, sum) in outcomes.iter().zip(machine::SYSCALL_SUMS) {
                if outcome.is_ok() {
                    hooked_counts[sum] = hooked_counts[sum].wrapping_add(end.wrapping_mul(calls));
                }
            }
            syscalls += 1;
            hooked_syscalls += usize::from(outcomes[0].is_ok());
        }
        assert_eq!(
            found.counts,
            hooked_counts,
            "seed {seed}: {:?}",
            plan.outcomes()
        );
    }
    assert!(
        hooked_syscalls * 10 > syscalls * 9,
        "{hooked_syscalls} of {syscalls}"
    );
    // Every technique but `ReturnsAtOnce`, which changes what a program does.
    assert_eq!(techniques.len(), 8, "{techniques:?}");
    assert!(
        techniques.values().all(|&uses| uses >= 50),
        "{techniques:?}"
    );
}

#[test]
fn a_plan_by_page_can_be_applied_to_any_of_the_pages() {
    const PAGE: u64 = 64;
    let mut machine = Machine::new();
    let (mut asked, mut hooked) = (0, 0);
    for seed in 0..5_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let program = Program::generate(&mut rng);
        let image = program.assemble(false);
        let functions = image.entries[..program.functions()].iter();
        let requests: Vec<_> = functions
            .map(|&entry| Request::Function { entry })
            .chain([IMPORT])
            .chain(image.syscalls.iter().copied().flat_map(both_hooks))
            .collect();
        let options = PlanOptions {
            page_size: Some(PAGE),
            has_switches: seed % 3 == 0,
        };
        let plan = Survey::new(image.module()).plan_with(options, &requests);
        asked += requests.len();
        hooked += plan.outcomes().iter().flatten().count();
        let mut patches = plan.emit(machine.placement(), |_| 0).unwrap();
        let pages = rng.u64(..);
        patches.edits.retain(|edit| {
            let last = edit.address + edit.bytes().len() as u64 - 1;
            assert_eq!(edit.address / PAGE, last / PAGE, "seed {seed}");
            pages >> (last / PAGE % 64) & 1 == 1
        });

        let start = State::random(&mut rng);
        let expected = machine.run(&image, None, &start).state;
        let found = machine.run(&image, Some(&patches), &start).state;
        assert_eq!(found, expected, "seed {seed}");
    }
    assert!(hooked * 3 > asked * 2, "{hooked} of {asked}");
}

#[test]
fn damaged_modules_give_plans_without_a_panic() {
    for seed in 0..5_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let image = Program::generate(&mut rng).assemble(false);
        let mut module: Module = image.module();
        let (start, mut code) = (module.code[0].address, module.code[0].bytes.to_vec());
        for _ in 0..rng.usize(..code.len() >> (seed % 6) | 1) {
            let at = rng.usize(..code.len());
            code[at] = rng.u8(..);
        }
        let end = start + code.len() as u64;
        let mut anywhere = || match rng.u8(..8) {
            0 => u64::MAX - rng.u64(..8),
            1 => rng.u64(..),
            _ => rng.u64(start..end + 8),
        };
        let section = |address| Section {
            address,
            bytes: &code,
        };
        module.code = vec![section(start), section(anywhere() | 1 << 10)];
        module.position_dependent = seed % 2 == 0;
        let mut requests = vec![IMPORT];
        for _ in 0..4 {
            let (start, size) = (anywhere(), anywhere() % 64);
            let kind = BodyKind::Unknown;
            module.bodies.push(Body { start, size, kind });
            module.landings.push(anywhere());
            requests.push(Request::Silence { call: anywhere() });
            requests.push(Request::ReturnAtOnce { entry: anywhere() });
        }
        module.bodies.push(Body {
            start: anywhere(),
            size: u64::MAX,
            kind: BodyKind::Function,
        });
        let entries = module.bodies.iter().map(|body| body.start);
        requests.extend(entries.map(|entry| Request::Function { entry }));
        requests.extend(image.syscalls.iter().copied().flat_map(both_hooks));
        let survey = Survey::new(module);
        let addresses = survey.syscalls().into_iter().map(|site| site.address);
        requests.extend(addresses.chain([anywhere()]).flat_map(both_hooks));
        let plan = survey.plan(&requests);
        assert_eq!(plan.outcomes().len(), requests.len());
        let placement = Placement {
            stub_area: machine::STUBS,
            load_bias: 0,
            hook: 0,
        };
        if let Ok(patches) = plan.emit(placement, |_| 0) {
            assert_sorted_and_apart(&patches);
        }
    }
}
