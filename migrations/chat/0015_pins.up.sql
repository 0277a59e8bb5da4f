-- The ids of the messages, facts and documents that are in each prompt. One that has gone is passed over when they are read.
ALTER TABLE chat ADD pins text[];
