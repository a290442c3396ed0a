-- GRANT ALL on a queue's tables is no way to have code run as their owner.
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_grantee;
CREATE SCHEMA regress_code AUTHORIZATION regress_grantee;
SELECT mq.create('q', max_receives => 0);
ALTER TRIGGER queue_changed ON mq.q_q RENAME TO renamed;
GRANT ALL ON ALL TABLES IN SCHEMA mq TO regress_grantee;

SET ROLE regress_grantee;
SET search_path = regress_code;
CREATE FUNCTION code() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER code AFTER INSERT ON mq.q_q EXECUTE FUNCTION code();
CREATE TRIGGER code AFTER INSERT ON mq.a_q EXECUTE FUNCTION code();
CREATE TABLE child (id bigint REFERENCES mq.q_q ON DELETE CASCADE);
CREATE TABLE child (id bigint REFERENCES mq.q_q);
ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES mq.q_q ON DELETE SET NULL;
CREATE TRIGGER code AFTER INSERT ON child EXECUTE FUNCTION code();

-- The owner may choose anybody's function.
RESET ROLE;
CREATE TRIGGER code AFTER INSERT ON mq.q_q EXECUTE FUNCTION code();
DROP TABLE child;
SELECT mq.drop('q');
DROP OWNED BY regress_grantee;
DROP ROLE regress_grantee;
