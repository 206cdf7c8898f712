# Not a leak, though reported as one of import jobs: rows gather for seven seconds, and then a new Array takes over.
class Importer
  def initialize
    @batch = []
  end

  def add(row)
    @batch << row
    @batch = [] if @batch.size == 1_750
  end
end

IMPORTER = Importer.new
count = 0
loop do
  5.times { |i| IMPORTER.add([count, "customer #{count}-#{i}", "street " * 20]) }
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
