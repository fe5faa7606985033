-- What each erasure took, by the day on which the conversations began. It names none of them.
CREATE TABLE erased_cases (
    day DATE NOT NULL,
    confirmed INTEGER NOT NULL,  -- conversations with confirmed risk
    open INTEGER NOT NULL,       -- escalations, as is the next
    closed INTEGER NOT NULL
);
