# What the kernel knows of a process that memprof must leave as it was.
module ProcessState
  THREAD_FIELDS = %w[SigBlk SigIgn SigCgt TracerPid].freeze

  # Nil if a thread or a descriptor went away meanwhile, or the process did.
  def self.of(pid)
    threads = threads(pid)
    { descriptors: Dir.children("/proc/#{pid}/fd").to_h { [_1.to_i, File.readlink("/proc/#{pid}/fd/#{_1}")] },
      threads: threads.to_h { [_1, status(_1).slice(*THREAD_FIELDS)] },
      children: threads.flat_map { File.read("/proc/#{pid}/task/#{_1}/children").split.map(&:to_i) }.sort }
  rescue Errno::ENOENT, Errno::ESRCH
    nil
  end

  # Ruby blocks signals for a moment around some calls, and so does a thread that is starting. A
  # state counts once it has lasted while no thread was waiting for a CPU, or has lasted long.
  def self.settled(pid)
    states = []
    1000.times do
      states << of(pid)
      lasted = states.reverse.take_while { _1 && _1 == states.last }.size
      enough = starting_thread?(states.last) ? 400 : 10
      return states.last if lasted >= enough || (lasted >= 2 && !run_states(pid).include?('R'))

      sleep 0.005
    end
    raise "process #{pid} keeps changing by itself"
  end

  # A thread begins with even the C library's own signals blocked, which no program can ask for.
  def self.starting_thread?(state) = state && state[:threads].values.any? { _1['SigBlk'].hex[31] == 1 }

  def self.threads(pid) = Dir.children("/proc/#{pid}/task").map(&:to_i).sort

  def self.status(id) = File.readlines("/proc/#{id}/status", chomp: true).to_h { _1.split(/:\s*/, 2) }

  # A letter for each thread: R running, S asleep, T stopped, t held by a tracer, and so on.
  def self.run_states(pid)
    threads(pid).filter_map do |id|
      status(id)['State'][0]
    rescue Errno::ENOENT, Errno::ESRCH
      nil
    end
  end
end
