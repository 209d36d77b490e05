//! Jobs that hold any value, and ways to reach the bytes of one.

use std::fmt::Debug;

use lifecycle_core::{By, Error, ErrorKind, Lifecycle, Operation, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub trait Data: Serialize + DeserializeOwned + Clone + Debug + PartialEq + 'static {}

impl<T: Serialize + DeserializeOwned + Clone + Debug + PartialEq + 'static> Data for T {}

/// Declares types that are [`Data`].
macro_rules! types {
    ($($item:item)+) => {$(
        #[derive(serde::Serialize, serde::Deserialize, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        $item
    )+};
}
pub(crate) use types;

/// Every job in these tests has one kind, so one type's bytes can be read as another's.
#[derive(Lifecycle, Serialize, Deserialize, Debug)]
#[lifecycle(kind = "job")]
#[serde(transparent)]
pub struct Plain<T>(pub T);

#[derive(Lifecycle, Serialize, Deserialize, Debug)]
#[lifecycle(kind = "job", codec = json)]
#[serde(transparent)]
pub struct Json<T>(pub T);

pub fn store(job: impl Lifecycle) -> Result<Vec<u8>, Error> {
    job.accept("id", By::new("api").at(Timestamp::MIN))?.to_bytes()
}

pub fn load<J: Lifecycle>(bytes: &[u8]) -> Result<J, Error> {
    Operation::<J>::from_bytes(bytes).expect("the frame is sound").job()
}

/// Stores a value in postcard, and reads it as a `New`.
pub fn reread<New: Data>(old: impl Data) -> Result<New, Error> {
    Ok(load::<Plain<New>>(&store(Plain(old)).expect("the old value is stored"))?.0)
}

#[track_caller]
pub fn assert_error<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected a {kind:?} error that says {words:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error:?} does not say {words:?}");
}

/// What [`store`] writes ahead of the job's length.
const BEFORE_JOB: &[u8] = b"\x01\x00\x03job\x02id\x00\x08\x00\x00\x0f\x00\x03api\x01\x00";

/// The bytes of the job alone.
pub fn job_bytes(job: impl Lifecycle) -> Vec<u8> {
    let bytes = store(job).unwrap();
    postcard::from_bytes(bytes.strip_prefix(BEFORE_JOB).unwrap()).unwrap()
}

/// A sound operation whose job is these bytes.
pub fn with_job(job: &[u8]) -> Vec<u8> {
    sealed(&[BEFORE_JOB, &postcard::to_allocvec(&job.len()).unwrap(), job].concat())
}

/// Appends the CRC-32.
pub fn sealed(bytes: &[u8]) -> Vec<u8> {
    let shift = |crc: u32, _| crc >> 1 ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    let crc = bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift));
    [bytes, &(!crc).to_le_bytes()].concat()
}
