-- Run once by a superuser, in psql, with the passwords in the environment.
\getenv chat_owner CHAT_OWNER_PASSWORD
\getenv chat_app CHAT_APP_PASSWORD
\getenv memory_owner MEMORY_OWNER_PASSWORD
\getenv memory_app MEMORY_APP_PASSWORD
\getenv langfuse LANGFUSE_PASSWORD

-- An owner migrates and backs up. An app login owns nothing, so row-level security binds it.
CREATE ROLE threadkeep_chat_runtime;
CREATE ROLE chat_owner LOGIN PASSWORD :'chat_owner';
CREATE ROLE chat_app LOGIN PASSWORD :'chat_app' IN ROLE threadkeep_chat_runtime;
CREATE DATABASE chat OWNER chat_owner;

CREATE ROLE threadkeep_memory_runtime;
CREATE ROLE memory_owner LOGIN PASSWORD :'memory_owner';
CREATE ROLE memory_app LOGIN PASSWORD :'memory_app' IN ROLE threadkeep_memory_runtime;
CREATE DATABASE memory OWNER memory_owner;

CREATE ROLE langfuse LOGIN PASSWORD :'langfuse';
CREATE DATABASE langfuse OWNER langfuse;

REVOKE CONNECT ON DATABASE chat, memory, langfuse FROM PUBLIC;
GRANT CONNECT ON DATABASE chat TO chat_app;
GRANT CONNECT ON DATABASE memory TO memory_app;

\connect memory
CREATE EXTENSION vector;
