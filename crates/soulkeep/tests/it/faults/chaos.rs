//! The faults.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use soulkeep_testkit::model::Step;
use soulkeep_testkit::{OwnPostgres, Signal, eventually};
use tokio::time::sleep;

use super::model::tally;
use super::rig::{BOTS, Rig};

/// The next fault waits only for these, so it often meets work that is still being recovered.
const REPLIES_BETWEEN: usize = 6;
/// By then, Postgres would have found over TCP that a silent connection is dead.
const KEEP_ALIVE: Duration = Duration::from_secs(25);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillBoth,
    KillAndWipeDisk,
    Pause,
    WipeClone,
    RestartPostgres,
    CrashPostgres,
    SilenceConnections,
    FillDisk,
    ModelIsDown,
    ModelFails,
    ModelStalls,
    ModelCuts,
}

pub const KINDS: [Fault; 13] = [
    Fault::Kill,
    Fault::KillBoth,
    Fault::KillAndWipeDisk,
    Fault::Pause,
    Fault::WipeClone,
    Fault::RestartPostgres,
    Fault::CrashPostgres,
    Fault::SilenceConnections,
    Fault::FillDisk,
    Fault::ModelIsDown,
    Fault::ModelFails,
    Fault::ModelStalls,
    Fault::ModelCuts,
];

/// Deals the kinds like cards, so that even a short run has each. Returns how many there were of each.
pub async fn run(
    rig: &mut Rig,
    postgres: &OwnPostgres,
    count: u64,
    mut dice: Rng,
) -> BTreeMap<Fault, u32> {
    let (mut deck, mut dealt) = (Vec::new(), BTreeMap::new());
    for number in 1..=count {
        if deck.is_empty() {
            deck.extend(KINDS);
            dice.shuffle(&mut deck);
        }
        let fault = deck.pop().unwrap();
        progress(rig).await;
        linger(0, 150, &mut dice).await;
        println!("fault {number}: {fault:?}");
        inflict(fault, rig, postgres, &mut dice).await;
        *dealt.entry(fault).or_default() += 1;
    }
    progress(rig).await;
    dealt
}

async fn progress(rig: &Rig) {
    let replies = || rig.load.ledger.borrow().replies;
    let enough = replies() + REPLIES_BETWEEN;
    eventually(async || replies() >= enough).await;
}

async fn linger(from_ms: u64, to_ms: u64, dice: &mut Rng) {
    sleep(Duration::from_millis(dice.u64(from_ms..to_ms))).await;
}

async fn inflict(fault: Fault, rig: &mut Rig, postgres: &OwnPostgres, dice: &mut Rng) {
    let side = dice.usize(..2);
    match fault {
        Fault::Kill | Fault::KillAndWipeDisk => {
            rig.servers[side].kill9().await;
            if fault == Fault::KillAndWipeDisk {
                rig.wipe_disk(side);
            }
            linger(0, 1_500, dice).await;
            rig.servers[side].restart().await;
        }
        Fault::KillBoth => {
            let [first, second] = &mut rig.servers;
            tokio::join!(first.kill9(), second.kill9());
            tokio::join!(first.restart(), second.restart());
        }
        Fault::Pause => {
            rig.servers[side].signal(Signal::STOP);
            linger(1_200, 2_600, dice).await;
            rig.servers[side].signal(Signal::CONT);
        }
        Fault::WipeClone => rig.wipe_clone(side, dice.usize(..BOTS)),
        Fault::RestartPostgres => postgres.restart(Signal::INT).await,
        Fault::CrashPostgres => postgres.restart([Signal::QUIT, Signal::KILL][side]).await,
        Fault::SilenceConnections => rig.relays[side].silence(KEEP_ALIVE),
        Fault::FillDisk =>
        {
            #[cfg(target_os = "linux")]
            for is_full in [true, false] {
                rig.servers[side].fill_disk(is_full);
                linger(0, if is_full { 1_500 } else { 1 }, dice).await;
            }
        }
        Fault::ModelIsDown => {
            let by_fallback = async || {
                rig.database()
                    .value("SELECT count(*) FROM turns WHERE model = 'spare' AND status = 'done'")
                    .await
            };
            let before = by_fallback().await;
            rig.model.refuse_if(|request| {
                request.header("authorization").is_none().then(|| Step::error(503, "down"))
            });
            eventually(async || by_fallback().await != before).await;
            rig.model.refuse_if(|_| None);
        }
        Fault::ModelFails => {
            let steps = [
                Step::error(500, "down"),
                Step::error(429, "busy"),
                Step::error(400, "no"),
                Step::text("Half").then_error("overloaded"),
            ];
            misbehave(rig, &steps, 4, dice).await;
        }
        Fault::ModelStalls => {
            let steps = [
                Step::stall(),
                Step::text("Half").then_stall(),
                tally("mark-of-a-stalled-call").then_stall(),
            ];
            misbehave(rig, &steps, 2, dice).await;
        }
        Fault::ModelCuts => {
            let steps = [
                Step::text("Half").then_cut(),
                Step::text("Half").then_end(),
                tally("mark-of-a-cut-call").then_cut(),
            ];
            misbehave(rig, &steps, 4, dice).await;
        }
    }
}

async fn misbehave(rig: &Rig, steps: &[Step], calls: usize, dice: &mut Rng) {
    rig.model.script((0..calls).map(|_| steps[dice.usize(..steps.len())].clone()));
    eventually(async || rig.model.pending() == 0).await;
}
