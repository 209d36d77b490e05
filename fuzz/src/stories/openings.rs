//! How stories begin. Random errands would seldom find the longer of these.

use crate::{
    host::{
        Errand,
        Member::{self, First, Order, Second, Third},
        Task,
        program::{APPROVE, ASK, BOOK, DRAFT, FAN_OUT, GIVE_UP, GOES_ON, SHIP, SLEEP},
    },
    script::Step,
};

const AT_ONCE: u8 = 0x40;
const BY_ANOTHER: u8 = 0x50;
const HOURS_LATER: u8 = 0x4a;
const DAYS_LATER: u8 = 0x4c;
const BY_A_SLOW_CLOCK: u8 = 0x4e;

const START_WORK: Step = [1, 0, AT_ONCE];
const CLAIM: Step = [29, 0, AT_ONCE];
const FAIL: Step = [3, 0, AT_ONCE];
const FAIL_FOR_GOOD: Step = [35, 192, AT_ONCE];
const REQUEST_CANCEL: Step = [7, 0, AT_ONCE];
const RETRY: Step = [4, 0, AT_ONCE];
const RERUN: Step = [48, 0, AT_ONCE];
const REVISE: Step = [45, 0, AT_ONCE];
const EXPEDITE: Step = [37, 0, AT_ONCE];
const SWEEP_LATER: Step = [18, 0, HOURS_LATER];
const LOSE_TRACK: Step = [15, 0, BY_A_SLOW_CLOCK];
const REPORT_FAILURE: Step = [30, 5, AT_ONCE];
const AMEND_TO_PARKED: Step = [26, 3, AT_ONCE];
const JOIN: Step = [46, 0, AT_ONCE];

pub const CHARGE: Step = [23, 0, AT_ONCE];
const SUCCEED: Step = [24, 0, AT_ONCE];
const MISS: Step = [24, 8, AT_ONCE];
const DOUBT: Step = [24, 16, AT_ONCE];
const DECLINE: Step = [24, 24, AT_ONCE];
const FIND_SUCCESS: Step = [25, 0, AT_ONCE];
const REVOKE: Step = [44, 0, AT_ONCE];
const CLEAN_UP: Step = [23, 3, AT_ONCE];
const UPLOAD: Step = [23, 2, AT_ONCE];
const DOUBT_UPLOAD: Step = [24, 18, AT_ONCE];

const WAIT_OUT_RATE_LIMIT: Step = [10, 6, HOURS_LATER];
const AWAIT_CALLBACK: Step = [40, 1, AT_ONCE];
const ASK_ONE: Step = [9, 0, AT_ONCE];
const ASK_TWO: Step = [51, 0, AT_ONCE];
const ASK_TWO_QUESTIONS: Step = [52, 1, AT_ONCE];
const ASK_QUESTIONS: Step = [41, 1, AT_ONCE];
const EDIT_REFUND: Step = [42, 1, AT_ONCE];
const YES: Step = [56, 0, AT_ONCE];
const SECOND_YES: Step = [56, 0, BY_ANOTHER];
const EDIT: Step = [56, 1, AT_ONCE];
const SECOND_EDIT: Step = [56, 1, BY_ANOTHER];
const NO: Step = [56, 2, AT_ONCE];

const AUTHORIZE: Step = [2, 0, AT_ONCE];
const CAPTURE: Step = [1, 0, AT_ONCE];
const CONFIRM_AUTHORIZED: Step = [6, 1, AT_ONCE];
const BEGIN_TO_AUTHORIZE: Step = [10, 0, AT_ONCE];
const NOTIFY: Step = [10, 2, AT_ONCE];
const NOTICE_DECLINED: Step = [11, 14, AT_ONCE];
const NOTICE_SENT_LATE: Step = [11, 2, HOURS_LATER];
const REVOKE_NOTICE: Step = [13, 2, AT_ONCE];

// The second byte of a program.
const COMPLETES: u8 = 0;
const FAILS_FOR_GOOD: u8 = 1;
const FAILS: u8 = 2;
const CANCELS: u8 = 3;
const IS_MISSED: u8 = 8;
const IS_IN_DOUBT: u8 = 16;
const IS_DECLINED: u8 = 24;
const HAS_TWINS: u8 = 32;
const LOSES_CHILDREN: u8 = 128;

pub const LATER_PASS: Errand = Task::Pass.on(First, [u8::MAX, COMPLETES, HOURS_LATER]);

fn task(task: Task, member: Member) -> Errand {
    task.on(member, [0, 0, AT_ONCE])
}

fn step(step: Step) -> Errand {
    Task::Step.on(First, step)
}

/// Says that the last effect succeeded, and types its result.
fn settle(member: Member) -> Errand {
    Task::Operate.on(member, [0, 0, HOURS_LATER])
}

/// Says that the last effect was declined.
fn find_decline(member: Member) -> Errand {
    Task::Operate.on(member, [3, 0, HOURS_LATER])
}

fn correct(member: Member) -> Errand {
    Task::Operate.on(member, [1, 0, AT_ONCE])
}

fn run(stages: u8, choices: u8) -> Errand {
    Task::Run.on(First, [stages, choices, AT_ONCE])
}

fn pass(stages: u8, choices: u8) -> Errand {
    Task::Pass.on(First, [stages, choices, HOURS_LATER])
}

fn alone(member: Member, steps: &[Step]) -> Vec<Errand> {
    let steps = steps.iter().map(|step| Task::Step.on(member, *step));
    [task(Task::Create, member)].into_iter().chain(steps).collect()
}

fn export(errands: &[Errand]) -> Vec<Errand> {
    [&[task(Task::Create, First)], errands].concat()
}

pub fn small() -> Vec<Vec<Errand>> {
    let exports: [&[Step]; 15] = [
        &[START_WORK],
        &[START_WORK, CHARGE, DECLINE, CHARGE],
        &[START_WORK, CHARGE, DECLINE, CLEAN_UP],
        &[START_WORK, CHARGE, SUCCEED, REVOKE],
        &[START_WORK, CHARGE, DOUBT, LOSE_TRACK, FIND_SUCCESS],
        &[START_WORK, CHARGE, MISS, FAIL, RETRY, REVISE],
        &[START_WORK, CHARGE, SUCCEED, AWAIT_CALLBACK, REPORT_FAILURE],
        &[START_WORK, UPLOAD, DOUBT_UPLOAD, UPLOAD],
        &[START_WORK, WAIT_OUT_RATE_LIMIT, LOSE_TRACK],
        &[START_WORK, WAIT_OUT_RATE_LIMIT, SWEEP_LATER, FAIL, AMEND_TO_PARKED, YES],
        &[CLAIM, SWEEP_LATER],
        &[START_WORK, ASK_QUESTIONS, EDIT_REFUND],
        &[START_WORK, ASK_TWO, YES, SECOND_YES],
        &[START_WORK, ASK_TWO, NO, RERUN],
        &[START_WORK, ASK_TWO_QUESTIONS, YES, SECOND_YES, NO, YES, SECOND_YES],
    ];
    let orders: [&[Step]; 3] =
        [&[], &[NOTIFY, NOTICE_DECLINED, NOTIFY], &[NOTIFY, NOTICE_SENT_LATE, REVOKE_NOTICE]];
    let (child, people, naps) =
        (task(Task::CreateChild, Second), APPROVE | ASK, DRAFT | GIVE_UP | SLEEP);
    let (detours, late_pass) =
        (DRAFT | BOOK | SLEEP, Task::Pass.on(Order, [0, IS_MISSED, DAYS_LATER]));
    let others = [
        export(&[
            run(detours, GOES_ON | IS_MISSED),
            pass(detours, GOES_ON | FAILS),
            pass(detours, GOES_ON | FAILS),
        ]),
        export(&[
            run(BOOK | SLEEP, GOES_ON | IS_DECLINED),
            pass(BOOK, GOES_ON | FAILS_FOR_GOOD),
            step(RERUN),
            run(BOOK, GOES_ON),
        ]),
        export(&[
            run(APPROVE, 0),
            step(YES),
            step(SECOND_YES),
            run(APPROVE | SLEEP, GOES_ON | IS_MISSED),
            pass(APPROVE | SLEEP, GOES_ON),
        ]),
        export(&[run(BOOK, IS_IN_DOUBT), find_decline(First), pass(BOOK, GOES_ON)]),
        [
            alone(Order, &[AUTHORIZE]),
            vec![late_pass, Task::Step.on(Order, CONFIRM_AUTHORIZED), late_pass],
        ]
        .concat(),
        [
            alone(Order, &[AUTHORIZE]),
            vec![late_pass, late_pass, Task::Pass.on(Order, [0, IS_IN_DOUBT, DAYS_LATER])],
        ]
        .concat(),
        vec![Task::CreateScheduled.on(First, [0, HOURS_LATER, AT_ONCE]), step(EXPEDITE)],
        export(&[run(naps, COMPLETES), step(EXPEDITE), run(naps, FAILS), pass(naps, COMPLETES)]),
        export(&[run(GIVE_UP, FAILS), settle(First), run(GIVE_UP, COMPLETES)]),
        [
            alone(First, &[START_WORK, CHARGE, DOUBT, LOSE_TRACK]),
            vec![settle(First), step(FAIL_FOR_GOOD), correct(First)],
        ]
        .concat(),
        [alone(Order, &[BEGIN_TO_AUTHORIZE]), vec![settle(Order), correct(Order)]].concat(),
        export(&[run(people, 0), step(EDIT), step(SECOND_EDIT), step(YES), run(people, COMPLETES)]),
        export(&[run(APPROVE, 0), step(NO), run(APPROVE, 0), step(RERUN), run(APPROVE, 0)]),
        export(&[
            run(BOOK, CANCELS),
            pass(0, IS_MISSED),
            pass(0, 0),
            step(RERUN),
            run(BOOK | SHIP, 0),
        ]),
        export(&[
            run(BOOK, IS_IN_DOUBT),
            pass(BOOK, FAILS_FOR_GOOD),
            pass(0, IS_IN_DOUBT),
            pass(0, 0),
        ]),
        export(&[run(FAN_OUT, HAS_TWINS), pass(FAN_OUT, COMPLETES), pass(FAN_OUT, COMPLETES)]),
        export(&[run(FAN_OUT, 0), pass(FAN_OUT, LOSES_CHILDREN), step(RERUN), pass(FAN_OUT, 0)]),
        export(&[
            step(START_WORK),
            child,
            step(JOIN),
            Task::Step.on(Second, FAIL_FOR_GOOD),
            step(RERUN),
        ]),
        export(&[
            child,
            Task::Step.on(Second, START_WORK),
            step(START_WORK),
            step(ASK_ONE),
            step(REQUEST_CANCEL),
        ]),
        export(&[
            child,
            Task::CreateChild.on(Third, [0, Second as u8, AT_ONCE]),
            step(REQUEST_CANCEL),
        ]),
        export(&[task(Task::CreateChild, Order), step(REQUEST_CANCEL), step(RERUN)]),
        export(&[
            task(Task::CreateChild, Order),
            Task::Step.on(Order, AUTHORIZE),
            Task::Step.on(Order, CAPTURE),
            step(REQUEST_CANCEL),
        ]),
    ];
    // An order has fewer openings, and as much to find.
    let orders = orders.repeat(3).into_iter().map(|steps| alone(Order, steps));
    exports.map(|steps| alone(First, steps)).into_iter().chain(orders).chain(others).collect()
}

/// Large stores are slow to run, so there are few.
pub fn large() -> Vec<Vec<Errand>> {
    let (enlarge, effects) = (Task::Enlarge, Task::RunManyEffects);
    vec![
        vec![task(Task::CreateLarge, First), step(REVISE)],
        export(&[task(enlarge, First), step(START_WORK), task(effects, First), step(CHARGE)]),
        export(&[step(START_WORK), task(effects, First), step(CHARGE)]),
        export(&[step(START_WORK), effects.on(First, [192, 0, AT_ONCE]), settle(First)]),
        [Task::Create, enlarge, effects].map(|it| task(it, Order)).into(),
    ]
}
