//! A frame's checksum. Inputs leave it out, since random changes would never match it.

pub fn sealed(frame: &[u8]) -> Vec<u8> {
    [frame, &crc32fast::hash(frame).to_le_bytes()].concat()
}

pub fn unsealed(mut frame: Vec<u8>) -> Vec<u8> {
    frame.truncate(frame.len() - 4);
    frame
}
