//! The rules that one caller can check.

use alloc::{format, vec, vec::Vec};

use super::{Area, Slot, pairs};
use crate::{
    conformance::{
        failure::{Checked, Flaw, same},
        sandbox::noise,
    },
    store::{
        Committed::{Conflict, Written},
        Direction, Pair, Scan,
    },
};

pub async fn a_put_replaces_and_a_delete_removes(at: Area) -> Checked {
    same("the pairs before any write", at.scan(at.all()).await?.len(), 0)?;
    at.put(&pairs([("a", "1"), ("b", "1")])).await?;
    let changes: [Slot<'_>; 3] = [(b"a", Some(b"2")), (b"b", None), (b"never put", None)];
    same(
        "whether a batch that expects nothing wins",
        at.wins(at.batch(&[], &changes)).await?,
        true,
    )?;
    same("the pairs", at.scan(at.all()).await?, pairs([("a", "2")]))
}

pub async fn any_bytes_are_a_value(at: Area) -> Checked {
    let values = [vec![], vec![0], vec![0xff, 0], b" ".into(), (0..=u8::MAX).collect()];
    let all: Vec<Pair> = (b'a'..).map(|key| vec![key]).zip(values).collect();
    at.put(&all).await?;
    same("the pairs", at.scan(at.all()).await?, all)
}

pub async fn keys_sort_by_their_bytes(at: Area) -> Checked {
    #[rustfmt::skip]
    let keys: [&[u8]; 17] = [
        b"\0", b"\0\0", b"\x01", b"%", b"(", b"10", b"9", b"A", b"[", b"a", b"a\0", b"a\0b", b"a ",
        b"\x7f", b"\x80", b"\xff", b"\xff\xff",
    ];
    let all: Vec<Pair> = keys.iter().map(|key| (key.to_vec(), key.to_vec())).collect();
    at.put(&Vec::from_iter(all.iter().rev().cloned())).await?;
    same("the pairs", at.scan(at.all()).await?, &all[..])?;
    for pair in &all {
        let found = at.scan(Scan::key(at.key(&pair.0))).await?;
        same("the answer to a scan for one key", found, [pair.clone()])?;
    }
    Ok(())
}

pub async fn a_range_has_its_start_and_not_its_end(at: Area) -> Checked {
    let all = pairs([("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")]);
    at.put(&all).await?;
    same("the range from b to d", at.scan(at.range(b"b", b"d")).await?, &all[1..3])?;
    same("the range from aa to cc", at.scan(at.range(b"aa", b"cc")).await?, &all[1..3])?;
    same("the pairs from aa to b", at.scan(at.range(b"aa", b"b")).await?.len(), 0)
}

pub async fn a_scan_goes_from_either_end_up_to_its_limit(at: Area) -> Checked {
    let [a, b, c, d, e] = pairs([("a", "1"), ("b", "2"), ("c", "3"), ("d", "4"), ("e", "5")]);
    at.put(&[a, b.clone(), c.clone(), d.clone(), e]).await?;
    let mut expected = [b, c, d];
    for direction in [Direction::Ascending, Direction::Descending] {
        for limit in [1, 2, 3, 4, u32::MAX] {
            let found = at.scan(Scan { direction, limit, ..at.range(b"b", b"e") }).await?;
            let what = format!("up to {limit} from b to e, {direction:?}");
            same(&what, found, &expected[..expected.len().min(limit as usize)])?;
        }
        expected.reverse();
    }
    Ok(())
}

pub async fn scans_are_answered_whole_and_in_order(at: Area) -> Checked {
    let all: Vec<Pair> = (0..2500_u16).map(|n| (n.to_be_bytes().into(), vec![1])).collect();
    at.put(&all).await?;
    let found = at.scan(at.all()).await?;
    same("the number of pairs in a long range", found.len(), all.len())?;
    same("the pairs in a long range", found, &all[..])?;

    let (mut scans, mut expected) = (Vec::new(), Vec::new());
    for (index, three) in all.windows(3).enumerate().step_by(2).rev() {
        let (scan, pairs) = match index % 3 {
            0 => (at.range(&three[0].0, &three[2].0), &three[..2]),
            1 => (Scan::key(at.key(&all[0].0)), &all[..1]),
            _ => (Scan::key(at.key(b"absent")), &all[..0]),
        };
        scans.push(scan);
        expected.push(pairs);
    }
    same("the answers to many scans, some repeated", at.read(&scans).await?, expected)
}

pub async fn a_batch_applies_only_if_all_is_as_expected(at: Area) -> Checked {
    let stored = pairs([("a", "one"), ("empty", ""), ("other", "1")]);
    at.put(&stored).await?;
    let changes: [Slot<'_>; 4] =
        [(b"a", Some(b"two")), (b"empty", Some(b"x")), (b"new", Some(b"1")), (b"none", None)];
    let right: [Slot<'_>; 4] =
        [(b"a", Some(b"one")), (b"empty", Some(b"")), (b"new", None), (b"other", Some(b"1"))];
    let wrong: [(usize, Option<&[u8]>); 9] = [
        (0, None),
        (0, Some(b"ONE")),
        (0, Some(b"on")),
        (0, Some(b"one ")),
        (0, Some(b"one\0")),
        (1, None),
        (2, Some(b"")),
        (2, Some(b"1")),
        (3, Some(b"1.0")),
    ];
    for (index, value) in wrong {
        let mut expected = right;
        expected[index].1 = value;
        let what =
            format!("a batch that expects {value:?} under {}", right[index].0.escape_ascii());
        same(
            &format!("whether {what} wins"),
            at.wins(at.batch(&expected, &changes)).await?,
            false,
        )?;
        same(&format!("the pairs after {what}"), at.scan(at.all()).await?, &stored[..])?;
    }
    same("whether the right expectations win", at.wins(at.batch(&right, &changes)).await?, true)?;
    let written = pairs([("a", "two"), ("empty", "x"), ("new", "1"), ("other", "1")]);
    same("the pairs afterwards", at.scan(at.all()).await?, written)
}

pub async fn a_conflict_does_not_stop_other_batches(at: Area) -> Checked {
    at.put(&pairs([("b", "old"), ("shared", "1")])).await?;
    let create =
        |key: &[u8]| at.batch(&[(b"shared", Some(b"1")), (key, None)], &[(key, Some(b"new"))]);
    let answers =
        at.database.write(&[create(b"c"), create(b"b"), create(b"a"), create(b"d")]).await?;
    same("the answers", answers, [Written, Conflict, Written, Written])?;
    let all = pairs([("a", "new"), ("b", "old"), ("c", "new"), ("d", "new"), ("shared", "1")]);
    same("the pairs", at.scan(at.all()).await?, all)
}

/// Tries each limit, up to a size that is quick to write.
pub async fn what_the_limits_allow_is_taken(at: Area) -> Checked {
    let (limits, prefix) = (at.database.limits(), at.prefix.len());
    let least = [
        ("batch_keys", limits.batch_keys, 100),
        ("batch_bytes", limits.batch_bytes, 64 << 10),
        ("key_bytes", limits.key_bytes, 128),
        ("value_bytes", limits.value_bytes, 16 << 10),
    ];
    if let Some((name, limit, least)) = least.into_iter().find(|(_, limit, least)| limit < least) {
        return Err(Flaw::Wrong(format!("`{name}` is {limit}, and must be at least {least}")));
    }
    // They differ only at the end, which an index on a prefix of the key would miss.
    let long = |last| {
        ([vec![b'k'; limits.key_bytes.min(2048) - prefix - 1], vec![last]].concat(), vec![last])
    };
    let value = noise(limits.value_bytes.min(limits.batch_bytes - prefix - 1).min(1 << 20));
    let mut all = vec![long(1), long(2), (b"v".into(), value)];
    for pair in &all {
        at.put(core::slice::from_ref(pair)).await?;
    }

    let count = limits.batch_keys.min(limits.batch_bytes / (prefix + 4)).min(5000);
    let value = noise(limits.value_bytes.min(limits.batch_bytes.min(2 << 20) / count - prefix - 3));
    let many = (0..count as u16).map(|n| ([&b"w"[..], &n.to_be_bytes()].concat(), value.clone()));
    all.extend(many);
    let changes: Vec<Slot<'_>> = all[3..].iter().map(|it| (&it.0[..], Some(&it.1[..]))).collect();
    same("whether a full batch wins", at.wins(at.batch(&[], &changes)).await?, true)?;
    same("whether it all came back", at.scan(at.all()).await? == all, true)
}
