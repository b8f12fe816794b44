-- What is recalled brings these rows to a few kilobytes. Compressing that and storing it apart
-- costs a turn more than the row itself.
ALTER TABLE messages SET (toast_tuple_target = 8160);
ALTER TABLE turns SET (toast_tuple_target = 8160);
