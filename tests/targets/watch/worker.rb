# A job runner that leaks, spikes, forks or ends when it is told to, and answers each line with one.
$stdout.sync = true

NEW_CODE_OBJECTS = 40_000

module Audit
  LOG = []
end

class ImportJob
  def perform
    Audit::LOG << ('x' * 4000) # @leak
    Array.new(20) { |i| "row #{i}" }
  end
end

class ExportJob
  def perform(mebibytes, seconds)
    parts = Array.new(mebibytes) { 'e' * (1 << 20) } # @export
    sleep seconds
    parts.each(&:clear)
  end
end

class ReportJob
  def perform(mebibytes, seconds)
    parts = Array.new(mebibytes / 2) { 'r' * (2 << 20) } # @report
    sleep seconds
    parts.each(&:clear)
  end
end

# In mebibytes a second, and up to a total in mebibytes.
def leak(rate, total = 1024)
  while Audit::LOG.size < total * 256
    (rate * 13).ceil.times { ImportJob.new.perform }
    sleep 0.05
  end
end

# Each piece of code has a file and a deep stack of its own, and is never run again.
def run_new_code(first, count)
  count.times do |number|
    eval("#{'1.times { ' * 30}#{NEW_CODE_OBJECTS}.times { Object.new }#{' }' * 30}", nil, "new#{first + number}.rb")
  end
end

# mlockall(MCL_CURRENT | MCL_ONFAULT), where that is allowed.
def lock_memory
  syscall(151, 1 | 4)
rescue Errno::ENOMEM, Errno::EPERM
  nil
end

def work
  loop do
    Array.new(500) { |i| "row #{i}" }
    sleep 0.1
  end
end

puts 'ready'
while (line = $stdin.gets)
  command, *words = line.split
  case command
  when 'leak' then Thread.new(words.map(&:to_f)) { |rate_and_total| leak(*rate_and_total) }
  when 'export' then ExportJob.new.perform(words[0].to_i, words[1].to_f)
  when 'report' then ReportJob.new.perform(words[0].to_i, words[1].to_f)
  when 'allocate' then words[0].to_i.times { Object.new } # @allocate
  when 'keep' then $kept = [Array.new(words[0].to_i) { Object.new }, 'k' * (2 << 20)] # @keep
  when 'new_code' then run_new_code(*words.map(&:to_i))
  when 'rest' then sleep words[0].to_f
  when 'lock' then lock_memory
  when 'collect' then GC.start
  when 'fork' then next puts(fork { work }.tap { |pid| Process.detach(pid) })
  when 'size' then next puts(Audit::LOG.size / 256)
  when 'title' then Process.setproctitle(line.chomp.delete_prefix('title '))
  when 'exec' then exec(*words)
  when 'exit' then exit words[0].to_i
  end
  puts 'done'
end
