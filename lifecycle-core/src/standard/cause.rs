//! Why an operation was canceled.

use crate::named::named_enum;

named_enum! {
    /// Why an operation is `canceled`. None of these is a failure.
    pub enum Cause {
        /// Someone asked for it.
        Requested = 1 "requested",
        /// It was turned away at intake.
        Rejected = 2 "rejected",
        /// A person said no.
        Refused = 3 "refused",
        /// A pause's deadline passed with no decision.
        Expired = 4 "expired",
        /// A report, an import or an amendment gave no cause.
        Unspecified = 0 "unspecified",
    }
}
