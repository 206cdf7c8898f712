require_relative '../support/packaging'

# The .deb, installed by dpkg into a folder, with a copy of this machine's list of packages.
class DebTest < IntegrationTestCase
  include Packaging

  def root = File.join(folder, 'root')

  def dpkg(*arguments)
    run!({ 'PATH' => "#{ENV.fetch('PATH')}:/usr/sbin:/sbin" }, 'dpkg', "--instdir=#{root}", "--admindir=#{folder}/dpkg",
         "--log=#{folder}/dpkg.log", '--force-not-root', '--path-include=*', *arguments)
  end

  def test_install_use_and_remove
    run_in_build!('cpack', '--config', "#{BUILD}/CPackConfig.cmake", '-B', folder)
    package = File.join(folder, "memprof_#{memprof!('--version').out.split.last}_amd64.deb")
    depends = run!('dpkg-deb', '--field', package, 'Depends')
    %w[libc6 libcapstone libdwarf libelf libevent libglib libncursesw libyaml].each { assert_includes depends, _1 }
    run!('dpkg-deb', '--contents', package).each_line { assert_match(%r{\A[-d]rw[-x]r-[-x]r-[-x] root/root }, _1) }
    refute_match(/\.wants|postinst/, run!('dpkg-deb', '--contents', package) + run!('dpkg-deb', '--info', package))

    FileUtils.mkdir_p([root, "#{folder}/dpkg"])
    FileUtils.cp('/var/lib/dpkg/status', "#{folder}/dpkg")
    dpkg('--install', package)
    assert_empty %w[bin/memprof share/man/man1/memprof.1.gz share/bash-completion/completions/memprof
                    share/zsh/vendor-completions/_memprof share/doc/memprof/copyright
                    lib/systemd/system/memprof-watch.service] - files_under("#{root}/usr")
    assert_attaches_reports_and_detaches(program: "#{root}/usr/bin/memprof")
    dpkg('--purge', 'memprof')
    assert_empty files_under(root)
  end
end
