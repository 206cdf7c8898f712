require 'etc'
require 'socket'
require_relative 'integration_test_case'

# Real servers on loopback. Each starts at its first use, in a temporary folder, and ends with the tests.
module Servers
  HOST = '127.0.0.1'.freeze
  # PostgreSQL refuses to run as root.
  OWNER = Process.euid.zero? ? Etc.getpwnam('nobody').then { { uid: _1.uid, gid: _1.gid } } : {}

  class << self
    def redis = start(:redis) { |port| ['redis-server', '--bind', HOST, '--port', port, '--save', ''] }

    def memcached = start(:memcached) { |port| ['memcached', '-l', HOST, '-p', port, '-U', '0', '-t', '1'] }

    def mariadb
      start(:mariadb) do |port, folder|
        ['/usr/sbin/mariadbd', '--no-defaults', "--datadir=#{folder}", "--socket=#{folder}/socket", "--tmpdir=#{folder}",
         "--bind-address=#{HOST}", "--port=#{port}", '--skip-grant-tables', '--skip-innodb',
         '--default-storage-engine=MyISAM']
      end
    end

    def postgres
      start(:postgres, ready: /ready to accept connections/) do |port, folder|
        programs = Dir.glob('/usr/lib/postgresql/*/bin').max or raise 'PostgreSQL is missing; run scripts/install-deps test'
        log, status = Open3.capture2e("#{programs}/initdb", '--no-sync', '--no-locale', '--auth=trust', '--username=test',
                                      'data', chdir: folder, **OWNER)
        raise log unless status.success?

        ["#{programs}/postgres", '-D', 'data', '-h', HOST, '-p', port, '-k', folder, '-F', '-c', 'shared_buffers=8MB']
      end
    end

    private

    # Gives its port.
    def start(name, ready: //)
      (@ports ||= {})[name] ||= begin
        folder = Dir.mktmpdir("memprof-#{name}-")
        File.chown(*OWNER.values, folder) if OWNER.any?
        log = File.join(folder, 'log')
        port = TCPServer.open(HOST, 0) { _1.addr[1] }
        pid = Process.spawn(*yield(port.to_s, folder), chdir: folder, in: File::NULL, %i[out err] => log, **OWNER)
        Minitest.after_run { stop(pid, folder) }
        await(pid, log) { File.read(log).match?(ready) && listening?(port) }
        port
      end
    end

    def listening?(port)
      TCPSocket.open(HOST, port) { true }
    rescue Errno::ECONNREFUSED
      false
    end

    def await(pid, log)
      Timeout.timeout(Target::TIMEOUT) do
        until yield
          raise "the server did not start:\n#{File.read(log)}" if File.read("/proc/#{pid}/stat").include?(') Z')

          sleep 0.01
        end
      end
    end

    # Each takes this as "at once", and PostgreSQL then still frees its shared memory.
    def stop(pid, folder)
      Process.kill(File.exist?("#{folder}/data/PG_VERSION") ? :QUIT : :KILL, pid)
      Process.wait(pid)
      FileUtils.rm_rf(folder)
    end
  end
end
