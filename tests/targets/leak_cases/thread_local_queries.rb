# After reports on monitoring gems under Sidekiq: a web middleware clears a thread's list of queries, but jobs never pass it.
module QueryLog
  def self.record(sql)
    (Thread.current[:query_log] ||= []) << { sql: sql, duration: rand } # @cause
  end
end

JOBS = Queue.new
2.times do
  Thread.new do
    while (id = JOBS.pop)
      3.times { |i| QueryLog.record("SELECT * FROM prices WHERE product_id = #{id} AND kind = #{i}") }
    end
  end
end

count = 0
loop do
  JOBS << count
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
