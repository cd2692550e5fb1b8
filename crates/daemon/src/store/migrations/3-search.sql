ALTER TABLE jobs ADD COLUMN race TEXT;
CREATE INDEX jobs_by_race ON jobs (race) WHERE race IS NOT NULL;

-- Answers for tokens by day and worker without reading a record. A running job, which is written often, is not in it.
CREATE INDEX tokens_by_start ON jobs (
    record ->> '$.started_at',
    record ->> '$.plan.target.worker',
    record ->> '$.progress.tokens.input',
    record ->> '$.progress.tokens.output'
) WHERE ended;
