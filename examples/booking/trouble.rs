//! What can go wrong with a booking.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Trouble {
    /// Nothing
    None,
    /// The shipment is declined
    Decline,
    /// The shipment fails until the retries are gone
    Outage,
    /// A cancel request comes after the charge
    Cancel,
}
